"""Aiming seeds and dictionary words at the frontier. Whatever adds no coverage is thrown away."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

from stage_runner.contracts.coverage import CoverageHistory, Frontier, NearInput, TrialWord
from stage_runner.coverage.gaps import Gaps
from stage_runner.coverage.index import Flags
from stage_runner.coverage.measurement import Measurement, Subject
from stage_runner.coverage.replaying import Replay, Status, replay
from stage_runner.coverage.store import BATCH
from stage_runner.coverage.variants import ENCODING_HINT, patched, reencoded
from stage_runner.coverage.wishes import Wish, find_wishes
from stage_runner.seeds.corpus import add_inputs, input_names, read_input
from stage_runner.seeds.dictionaries import add_words, remove_words
from stage_runner.synthesis.program import decode

log = logging.getLogger(__name__)

MOST_BRANCHES = 600
MOST_TRIES_AT_A_BRANCH = 2
PATCHES_OF_AN_INPUT = 16
MOST_PATCHES = 5000
REENCODED_INPUTS = 200
WRITING_INPUTS = 600
MOST_OUTPUTS = 200
MOST_TRIAL_WORDS = 40
MOST_CRASHING_SEEDS = 2
# A seed that is slower than this would cost the fuzzer more than it brings.
HANG_MILLISECONDS = 100


class Improver:
    def __init__(
        self, measurement: Measurement, frontier: Frontier, history: CoverageHistory, cpu_seconds: float
    ) -> None:
        self.measurement, self.frontier, self.history = measurement, frontier, history
        self.folder = measurement.folder
        self.gaps = Gaps(measurement)
        self.taken = self.gaps.taken.copy()
        self.seeds: Counter[str] = Counter()
        self.executions = 0
        self.cpu_seconds = 0.0
        self._most_cpu_seconds = cpu_seconds
        self._random = Random(len(history.improvements))
        self._taken_by: dict[str, Flags] = {
            name: measurement.index.sides_of(subject.store.counts(measurement.index))
            for name, subject in measurement.subjects.items()
        }

    def add_written_seeds(self) -> None:
        """What the library writes is what it reads best."""
        writers = [subject for subject in self.measurement.subjects.values() if subject.harness.shape != "existing"]
        outputs: dict[bytes, None] = {}
        for subject in writers:
            inputs = self._sample(subject, WRITING_INPUTS // len(writers))
            outputs |= dict.fromkeys(self._run(subject, inputs, collect_outputs=True).outputs)
        for subject in self._readers():
            fitting = [output for output in outputs if len(output) <= subject.harness.max_len]
            self._try("written", subject, self._random.sample(fitting, min(len(fitting), MOST_OUTPUTS)))

    def add_reencoded_seeds(self) -> None:
        """For the harnesses that reach a branch about encodings."""
        asking = Counter(
            branch.nearest[0].harness
            for branch in self.frontier.blocked
            if branch.nearest and ENCODING_HINT.search(self.gaps.code_from(branch.id // 2, lines=3))
        )
        names = [name for name, _ in asking.most_common(3) if name in self.measurement.subjects]
        for subject in (self.measurement.subjects[name] for name in names):
            parts = [self._split(subject, data) for data in self._sample(subject, REENCODED_INPUTS // len(names))]
            variants = (text + calls for payload, calls in parts for text in reencoded(payload, self._random))
            self._try("re-encoded", subject, variants)

    def aim_at_blocked_branches(self) -> int:
        """Patch the constants that they want into the nearest inputs, and put the rest on trial as words."""
        tried = self.history.tried_branches
        open_to_try = (
            branch
            for branch in self.frontier.blocked
            if not (branch.is_defensive or self.taken[branch.id]) and tried.get(branch.id, 0) < MOST_TRIES_AT_A_BRANCH
        )
        blocked = list(islice(open_to_try, MOST_BRANCHES))
        wishes = find_wishes(self.gaps, blocked)
        for harness, inputs in self._patches(wishes).items():
            self._try("patched", self.measurement.subjects[harness], inputs)
        for branch in blocked:
            tried[branch.id] = tried.get(branch.id, 0) + 1
        return self._renew_words([wish for wish in wishes if not self.taken[wish.branch.id]])

    def _patches(self, wishes: list[Wish]) -> dict[str, list[bytes]]:
        def of_wish(wish: Wish) -> Iterator[tuple[str, bytes]]:
            # A second try at a branch starts from its next nearest input.
            for near in wish.branch.nearest[self.history.tried_branches.get(wish.branch.id, 0) :][:1]:
                if (data := self._read(near)) is None:
                    continue
                payload, calls = self._split(self.measurement.subjects[near.harness], data)
                for word in wish.words[:4]:
                    variants = patched(payload, word, wish.alternatives, self._random)
                    yield from ((near.harness, one + calls) for one in islice(variants, PATCHES_OF_AN_INPUT))

        patches = defaultdict(list)
        for harness, data in islice((patch for wish in wishes for patch in of_wish(wish)), MOST_PATCHES):
            patches[harness].append(data)
        return patches

    def _renew_words(self, wishes: list[Wish]) -> int:
        on_trial = [word for word in self.history.words if not word.withdrawn]
        for word in on_trial:
            word.withdrawn = not self.taken[word.branch]
        offered = {(word.harness, word.word) for word in self.history.words}
        added = 0
        for harness in self.measurement.subjects:
            dictionary = self.folder.dictionary(harness)
            failed = [word for word in on_trial if word.harness == harness and word.withdrawn]
            remove_words(dictionary, [bytes.fromhex(word.word) for word in failed])
            wanted = {
                word: wish.branch.id
                for wish in wishes
                if self._taken_by[harness][wish.branch.id ^ 1]
                for word in wish.words
                if len(word) > 1 and (harness, word.hex()) not in offered
            }
            new = add_words(dictionary, islice(wanted, MOST_TRIAL_WORDS))
            self.history.words += [TrialWord(harness=harness, word=word.hex(), branch=wanted[word]) for word in new]
            added += len(new)
        return added

    def _try(self, kind: str, subject: Subject, candidates: Iterable[bytes]) -> None:
        """Keep the inputs that take a branch which this harness has not; of equals, the smallest."""
        inputs = sorted(dict.fromkeys(candidates), key=len)
        own = self._taken_by[subject.harness.name]
        before, spent = self.taken.sum(), self.cpu_seconds
        kept, crashing = [], []
        for start in range(0, len(inputs), BATCH):
            batch = inputs[start : start + BATCH]
            for data, run in zip(batch, self._run(subject, batch).executions, strict=False):
                if run.status == Status.CRASHED:
                    crashing.append(data)
                elif (run.sides & ~own).any():
                    own |= run.sides
                    self.taken |= run.sides
                    kept.append(data)
        corpus = self.folder.corpus(subject.harness.name)
        self.seeds[kind] += add_inputs(corpus, kept)
        # One that crashes may have found a bug. In the corpus, the next round meets and reports it.
        add_inputs(corpus, crashing[:MOST_CRASHING_SEEDS])
        figures = len(kept), len(inputs), kind, self.taken.sum() - before, self.cpu_seconds - spent
        log.info("%s: kept %d of %d %s seeds, for %d new branches in %.2f CPU s", subject.harness.name, *figures)

    def _run(self, subject: Subject, inputs: list[bytes], collect_outputs: bool = False) -> Replay:
        if self.cpu_seconds >= self._most_cpu_seconds:
            return Replay()
        ran = replay(
            subject.binary,
            self.measurement.index,
            inputs,
            self.measurement.seconds_left,
            cpu_seconds=self._most_cpu_seconds - self.cpu_seconds,
            hang_milliseconds=HANG_MILLISECONDS,
            collect_outputs=collect_outputs,
        )
        self.executions += len(ran.executions)
        self.cpu_seconds += ran.cpu_seconds
        return ran

    def _readers(self) -> list[Subject]:
        """A harness for each format, a pipeline where there is one."""
        subjects = sorted(self.measurement.subjects.values(), key=lambda subject: subject.harness.shape == "pipeline")
        return list({subject.harness.format: subject for subject in subjects}.values())

    def _sample(self, subject: Subject, count: int) -> list[bytes]:
        corpus = self.folder.corpus(subject.harness.name)
        names = [name for name in input_names(corpus) if subject.store.statuses.get(name) == Status.FINISHED]
        inputs = (read_input(corpus, name) for name in self._random.sample(names, min(len(names), count)))
        return [data for data in inputs if data and len(data) <= subject.harness.max_len]

    def _read(self, near: NearInput) -> bytes | None:
        is_current = near.harness in self.measurement.subjects
        return read_input(self.folder.corpus(near.harness), near.name) if is_current else None

    @staticmethod
    def _split(subject: Subject, data: bytes) -> tuple[bytes, bytes]:
        """An input's payload, and the calls that follow it."""
        payload = data if subject.harness.shape == "existing" else decode(data).payload
        return payload, data[len(payload) :]
