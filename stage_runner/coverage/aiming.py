"""Opening blocked branches: patch the nearest input with what the branch wants, then follow where that leads."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from random import Random

from stage_runner.coverage.trials import Trials
from stage_runner.coverage.variants import Patch, likely_patches, patches_anywhere
from stage_runner.coverage.wishes import Wish, Wishes
from stage_runner.synthesis.program import decode

AIMS_AT_ONCE = 300
WORDS_OF_A_WISH = 4
# Give up once this much CPU has passed without a new branch: libFuzzer then does better with it.
PATIENCE_SECONDS = 0.4


@dataclass(frozen=True)
class Aim:
    side: int
    harness: str
    data: bytes  # takes the other side
    cursor: int | None = None  # where the patch that led here ended
    thorough: bool = False


class Aimer:
    def __init__(self, trials: Trials, wishes: Wishes, random: Random) -> None:
        self._trials, self._wishes, self._random = trials, wishes, random
        self.tried: dict[int, Wish] = {}

    def pursue(self, aims: list[Aim]) -> None:
        """First the likely places for each aim, and for those that it leads to; then any place for what is left."""
        trials = self._trials
        quick, thorough = deque(aims), deque[Aim]()
        last_gain = trials.cpu_seconds
        while (quick or thorough) and not trials.is_over and trials.cpu_seconds - last_gain < PATIENCE_SECONDS:
            queue = quick or thorough
            batch = [queue.popleft() for _ in range(min(len(queue), AIMS_AT_ONCE))]
            batch = [aim for aim in batch if not trials.taken[aim.side]]
            self.tried |= self._wishes.find(aim.side for aim in batch if aim.side not in self.tried)
            before = trials.taken.sum()
            quick.extendleft(self._attempt(batch))
            thorough.extend(replace(aim, thorough=True) for aim in batch if not aim.thorough)
            if trials.taken.sum() > before:
                last_gain = trials.cpu_seconds

    def _attempt(self, aims: list[Aim]) -> Iterator[Aim]:
        """Gives the aims that have come within reach."""
        candidates: dict[str, dict[bytes, int | None]] = defaultdict(dict)
        for aim in aims:
            candidates[aim.harness].update(self._patches(aim))
        for harness, cursors in candidates.items():
            for kept in self._trials.keep_useful("patched", harness, cursors):
                still_blocked = (side ^ 1 for side in kept.opened if not self._trials.taken[side ^ 1])
                yield from (Aim(side, harness, kept.data, cursors[kept.data]) for side in still_blocked)

    def _patches(self, aim: Aim) -> Iterator[Patch]:
        wish = self.tried[aim.side]
        is_generated = self._trials.measurement.subjects[aim.harness].harness.shape != "existing"
        payload = decode(aim.data).payload if is_generated else aim.data
        calls = aim.data[len(payload) :]
        patches = chain.from_iterable(
            patches_anywhere(payload, word, self._random)
            if aim.thorough
            else islice(likely_patches(payload, word, wish.alternatives, aim.cursor), 12)
            for word in wish.words[:WORDS_OF_A_WISH]
        )
        return (Patch(patch.data + calls, patch.cursor) for patch in patches)
