"""Opening blocked branches: vary the nearest input towards what the branch wants, then follow where that leads."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from stage_runner.coverage.call_variants import CallVariants
from stage_runner.coverage.chance import Chance
from stage_runner.coverage.gaps import Gaps
from stage_runner.coverage.trials import Trials
from stage_runner.coverage.variants import Patch, likely_patches, patches_anywhere
from stage_runner.coverage.wishes import Wish, Wishes
from stage_runner.seeds.seeder import accepted_seeds
from stage_runner.synthesis.program import Program, decode

CANDIDATES_AT_ONCE = 1500
WORDS_OF_A_WISH = 4
LIKELY_PATCHES = 12
SAMPLES_OF_AN_AIM = 24
TRIES_AT_A_SWITCH = 6
# A tactic runs on credit, in CPU seconds, which each new branch adds to. Once that is spent, libFuzzer does better.
FIRST_CREDIT, MOST_CREDIT, CREDIT_OF_A_BRANCH = 0.2, 0.6, 0.12


@dataclass(frozen=True)
class Aim:
    side: int
    harness: str
    data: bytes  # takes the other side
    cursor: int | None = None  # where the patch that led here ended


@dataclass
class Tactic:
    name: str
    vary: Callable[[Aim], Iterable[Patch]]
    aims: deque[Aim] = field(default_factory=deque)
    credit: float = FIRST_CREDIT
    turns: int = 0
    gained: int = 0  # in this pass over the aims


class Aimer:
    def __init__(self, trials: Trials, gaps: Gaps, calls: CallVariants, chance: Chance) -> None:
        self._trials, self._gaps, self._chance = trials, gaps, chance
        self._turns_of_switch: dict[range, set[tuple[str, int]]] = defaultdict(set)
        self._wishes, self._calls = Wishes(gaps), calls
        self._samples = cache(self._find_samples)
        self.tried: dict[int, Wish] = {}

    def pursue(self, aims: list[Aim]) -> None:
        tactics = [
            Tactic("patched", self._patch_likely_places),
            Tactic("re-argued", self._change_arguments),
            Tactic("extended", self._add_a_call),
            Tactic("quoted", self._quote_tests),
            Tactic("crossed", self._use_samples),
            Tactic("scattered", self._patch_anywhere),
        ]
        for tactic in tactics:
            tactic.aims.extend(aims)
        while not self._trials.is_over and (able := [one for one in tactics if one.aims and one.credit > 0]):
            tactic = max(able, key=lambda one: (one.turns == 0, one.credit))
            reached, siblings = self._attempt(tactic)
            if siblings:
                tactics[0].aims.extendleft(siblings)
                tactics[0].credit = max(tactics[0].credit, tactic.credit)
            for each in tactics:
                each.aims.extendleft(reached)
            aims = reached + aims
            # Most tactics choose at random, so one that paid is worth another pass.
            if not tactic.aims and tactic.gained and tactic is not tactics[0]:
                tactic.aims.extend(aims)
                tactic.gained = 0

    def _attempt(self, tactic: Tactic) -> tuple[list[Aim], list[Aim]]:
        """Gives the aims that have come within reach, and those for which a good place to patch is now known."""
        trials = self._trials
        candidates: dict[str, dict[bytes, int | None]] = defaultdict(dict)
        while tactic.aims and sum(map(len, candidates.values())) < CANDIDATES_AT_ONCE:
            aim = tactic.aims.popleft()
            if not trials.taken[aim.side]:
                self.tried[aim.side] = self._wishes.of(aim.side)
                candidates[aim.harness].update(tactic.vary(aim))

        reached: list[Aim] = []
        siblings: list[Aim] = []
        spent, covered = trials.cpu_seconds, trials.branches_covered
        for harness, cursors in candidates.items():
            for kept in trials.keep_useful(tactic.name, harness, cursors):
                cursor = cursors[kept.data]
                reached += [Aim(side ^ 1, harness, kept.data, cursor) for side in kept.opened]
                if kept.opened and cursor is not None:
                    cases = self._other_cases(kept.opened[0], (tactic.name, tactic.turns))
                    siblings += [Aim(side, harness, kept.data, cursor) for side in cases]
        gained = trials.branches_covered - covered
        tactic.turns += 1
        tactic.gained += gained
        tactic.credit = min(tactic.credit + gained * CREDIT_OF_A_BRANCH - (trials.cpu_seconds - spent), MOST_CREDIT)
        return [aim for aim in reached if not trials.taken[aim.side]], siblings

    def _other_cases(self, side: int, turn: tuple[str, int]) -> list[int]:
        """The untaken cases of a `switch` in which one has just opened: once a turn, on a few turns."""
        cases = self._gaps.cases_with(side // 2)
        turns = self._turns_of_switch[cases]
        if turn in turns or len(turns) == TRIES_AT_A_SWITCH:
            return []
        turns.add(turn)
        return [2 * case for case in cases if not self._trials.taken[2 * case]]

    def _patch_likely_places(self, aim: Aim) -> Iterator[Patch]:
        others = self.tried[aim.side].alternatives
        return self._patch(
            aim, lambda text, word: islice(likely_patches(text, word, others, aim.cursor), LIKELY_PATCHES)
        )

    def _patch_anywhere(self, aim: Aim) -> Iterator[Patch]:
        return self._patch(aim, lambda text, word: patches_anywhere(text, word, self._chance))

    def _patch(self, aim: Aim, patches: Callable[[bytes, bytes], Iterable[Patch]]) -> Iterator[Patch]:
        payload = decode(aim.data).payload
        for word in self.tried[aim.side].words[:WORDS_OF_A_WISH]:
            yield from (Patch(data + aim.data[len(payload) :], cursor) for data, cursor in patches(payload, word))

    def _change_arguments(self, aim: Aim) -> Iterator[Patch]:
        program = self._calls.map.program(aim.harness, aim.data)
        return _encoded(self._calls.with_other_arguments(program, aim.side, self.tried[aim.side]))

    def _add_a_call(self, aim: Aim) -> Iterator[Patch]:
        program = self._calls.map.program(aim.harness, aim.data)
        return _encoded(self._calls.with_setter(program, aim.side, self.tried[aim.side], aim.harness))

    def _quote_tests(self, aim: Aim) -> Iterator[Patch]:
        return _encoded(self._calls.with_quotations(self._calls.map.program(aim.harness, aim.data), aim.side))

    def _use_samples(self, aim: Aim) -> Iterator[Patch]:
        """Calls that get deep into the library have often met only one document."""
        records, samples = decode(aim.data).records, self._samples(aim.harness)
        chosen = self._chance.up_to(SAMPLES_OF_AN_AIM, samples) if records else []
        return _encoded(Program(sample, records) for sample in chosen)

    def _find_samples(self, harness: str) -> list[bytes]:
        measurement = self._trials.measurement
        return accepted_seeds(measurement.folder, measurement.subjects[harness].harness)


def _encoded(programs: Iterable[Program]) -> Iterator[Patch]:
    return (Patch(program.encode(), None) for program in programs)
