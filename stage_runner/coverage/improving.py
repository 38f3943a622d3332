"""Aiming seeds and dictionary words at the frontier."""

from collections import Counter, defaultdict
from itertools import islice

from stage_runner.contracts.coverage import CoverageHistory, Frontier, TrialWord
from stage_runner.coverage.aiming import Aimer
from stage_runner.coverage.call_variants import CallVariants
from stage_runner.coverage.chance import Chance
from stage_runner.coverage.gaps import Gaps
from stage_runner.coverage.measurement import Subject
from stage_runner.coverage.replaying import Status
from stage_runner.coverage.starting_points import starting_points
from stage_runner.coverage.trials import Trials
from stage_runner.coverage.variants import ENCODING_HINT, reencoded
from stage_runner.coverage.wishes import Wish
from stage_runner.seeds.corpus import input_names, read_input
from stage_runner.seeds.dictionaries import add_words, remove_words
from stage_runner.synthesis.program import decode

REENCODED_INPUTS = 200
REENCODING_HARNESSES = 3
INPUTS_SEARCHED, INPUTS_OF_A_CALL = 2000, 8
SIGNATURES, OUTPUTS_OF_A_KIND = 12, 40
EXTENDED_INPUTS = 400
MOST_TRIAL_WORDS = 40
# Of the CPU that is left, for one harness's turn at seeds that have no single aim.
SHARE = 0.1


class Improver:
    def __init__(self, trials: Trials, frontier: Frontier, history: CoverageHistory) -> None:
        self._trials, self._frontier, self._history = trials, frontier, history
        self._folder, self._subjects = trials.measurement.folder, trials.measurement.subjects
        self._gaps = Gaps(trials.measurement)
        self._chance = Chance(len(history.improvements))
        self._calls = CallVariants(self._gaps, self._chance)

    def add_written_seeds(self) -> None:
        """What the library writes is what it reads best."""
        writers = {name: subject for name, subject in self._subjects.items() if subject.harness.is_generated}
        outputs: dict[bytes, None] = {}
        for name, subject in writers.items():
            inputs = self._with_every_call(subject)
            outputs |= dict.fromkeys(self._trials.run(name, inputs, SHARE, collect_outputs=True).outputs)
        # One reader for each format, a pipeline where there is one.
        harnesses = sorted((one.harness for one in self._subjects.values()), key=lambda one: one.shape == "pipeline")
        for reader in {harness.format: harness for harness in harnesses}.values():
            fitting = [output for output in outputs if len(output) <= reader.max_len]
            chosen = self._varied(fitting)
            self._trials.keep_useful("written", reader.name, sorted(chosen, key=len), SHARE)

    def add_reencoded_seeds(self) -> None:
        """For the harnesses that reach a branch about encodings."""
        asking = Counter(
            branch.nearest[0].harness
            for branch in self._frontier.blocked
            if branch.nearest and ENCODING_HINT.search(self._gaps.code_from(branch.id // 2, lines=3))
        )
        names = [name for name, _ in asking.most_common(REENCODING_HARNESSES) if name in self._subjects]
        for name in names:
            variants: list[bytes] = []
            for data in self._sample(self._subjects[name], REENCODED_INPUTS // len(names)):
                payload = decode(data).payload
                variants += [text + data[len(payload) :] for text in reencoded(payload, self._chance)]
            self._trials.keep_useful("re-encoded", name, sorted(variants, key=len), SHARE)

    def add_wanted_calls(self) -> None:
        """The fuzzer draws calls evenly. Here they are drawn by the uncovered code that they lead to."""
        for name, subject in self._subjects.items():
            if subject.harness.shape == "sequence":
                programs = [decode(data) for data in self._sample(subject, EXTENDED_INPUTS)]
                longer = self._calls.with_wanted_calls(programs, name, self._frontier.wanted_calls)
                self._trials.keep_useful("weighted", name, (program.encode() for program in longer), SHARE)

    def aim_at_blocked_branches(self) -> int:
        """Says how many words went on trial, for the branches that no patch opened."""
        aimer = Aimer(self._trials, self._gaps, self._calls, self._chance)
        tries = Counter(self._history.tried_branches)
        aimer.pursue(list(starting_points(self._trials.measurement, self._calls.map, self._frontier.blocked, tries)))
        blocked = {side: wish for side, wish in aimer.tried.items() if not self._trials.taken[side]}
        self._history.tried_branches |= {side: tries[side] + 1 for side in blocked}
        return self._renew_words(blocked)

    def _renew_words(self, blocked: dict[int, Wish]) -> int:
        history = self._history
        failed = [word for word in history.words if not word.withdrawn and not self._trials.taken[word.branch]]
        for word in failed:
            word.withdrawn = True
        offered = {(word.harness, word.word) for word in history.words}
        before = len(history.words)
        for harness, taken in self._trials.taken_by.items():
            dictionary = self._folder.dictionary(harness)
            remove_words(dictionary, [bytes.fromhex(word.word) for word in failed if word.harness == harness])
            wanted = {
                word: side
                for side, wish in blocked.items()
                if taken[side ^ 1]
                for word in wish.distinctive_words
                if (harness, word.hex()) not in offered
            }
            new = add_words(dictionary, islice(wanted, MOST_TRIAL_WORDS))
            history.words += [TrialWord(harness=harness, word=word.hex(), branch=wanted[word]) for word in new]
        return len(history.words) - before

    def _with_every_call(self, subject: Subject) -> list[bytes]:
        """A few inputs for each call: a plain sample would mostly miss the one writer that matters."""
        by_call: dict[int, list[bytes]] = defaultdict(list)
        for data in self._sample(subject, INPUTS_SEARCHED):
            for call in {record.call for record in decode(data).records} or {-1}:
                by_call[call].append(data)
        return list(dict.fromkeys(data for inputs in by_call.values() for data in inputs[:INPUTS_OF_A_CALL]))

    def _varied(self, outputs: list[bytes]) -> list[bytes]:
        """Some with each common start, which tends to be a format's signature, and some of any kind."""
        by_start = defaultdict(list)
        for output in outputs:
            by_start[output[:4]].append(output)
        common = sorted(by_start.values(), key=len, reverse=True)[:SIGNATURES]
        return [data for alike in [*common, *[outputs] * 4] for data in self._chance.up_to(OUTPUTS_OF_A_KIND, alike)]

    def _sample(self, subject: Subject, count: int) -> list[bytes]:
        corpus = self._folder.corpus(subject.harness.name)
        names = [name for name in input_names(corpus) if subject.store.statuses.get(name) == Status.FINISHED]
        inputs = (read_input(corpus, name) for name in self._chance.up_to(count, names))
        return [data for data in inputs if data and len(data) <= subject.harness.max_len]
