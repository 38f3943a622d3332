"""Choosing a harness's first inputs and words.

Names only hint at what a function accepts. So `prepare` takes a few likely seeds before anything is built, and
`add_accepted` later runs every candidate through the built harness and keeps those that reach new code.
"""

import math
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path

from stage_runner.contracts.api import Api
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.knowledge.references import References
from stage_runner.project_file import matching_files, read_project_file
from stage_runner.seeds.corpus import add_inputs, input_name
from stage_runner.seeds.dictionaries import add_words, repository_dictionaries, words_near
from stage_runner.seeds.literals import Example, find_examples
from stage_runner.seeds.samples import LARGEST_SAMPLE, SampleGroup, find_samples, source_files
from stage_runner.synthesis.words import words_of
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment

FIRST_FILES = 8
FIRST_EXAMPLES = 6
MOST_FILES = 600
MOST_FILE_BYTES = 2 << 20
MOST_NAMED, MOST_NAMED_FOR_A_SEQUENCE = 10_000, 300
MOST_NAMED_BYTES = 32 << 20
MOST_EXAMPLES = 5000
MOST_EXAMPLE_BYTES = 1 << 20
FILES_OF_AN_INCIDENTAL_FORMAT = 3
MOST_REPOSITORY_WORDS = 400
MOST_CRASHING_SEEDS = 3
FIRST_BATCH = 300
SECONDS_OF_A_CRASH = 0.01  # with the restart; every seed of the first batch may be one
WALL_SECONDS_OF_A_CPU_SECOND = 10  # on a busy machine
# Every harness gets these, so that none starts from nothing: text, and something that compresses.
FALLBACK_SEEDS = [b"a", b"0123456789 abcdefghij " * 8]


class Seeder:
    """Reads the repository once, for any number of harnesses."""

    def __init__(self, folder: TaskFolder, build: LibraryBuild, api: Api) -> None:
        self.folder, self.build, self.api = folder, build, api

    def prepare(self, harness: Harness) -> None:
        """Add to the harness's dictionary, and put a few likely seeds in its corpus. Nothing is removed."""
        add_words(self.folder.dictionary(harness.name), self._words(harness))
        files = (data for data in self._files(harness) if len(data) <= harness.max_len)
        passed = self._passed_to(harness)
        examples = (example.data for example in self._examples if passed.search(example.context))
        seeds = [*islice(files, FIRST_FILES), *islice(examples, FIRST_EXAMPLES)]
        # The other harnesses try every one, and a sequence starts from their corpora too.
        named = self._named_seeds[: MOST_NAMED_FOR_A_SEQUENCE if harness.shape == "sequence" else None]
        self._add(harness, [*seeds, *named] or FALLBACK_SEEDS)

    def add_accepted(self, harnesses: list[Harness], cpu_seconds: float, seconds: float) -> float:
        """Seed built harnesses with the candidates that reach new edges. Returns the CPU seconds of executing them.

        One harness tries them for each format, and the others of that format take its choice.
        """
        deadline, spent = time.monotonic() + seconds, 0.0
        formats = list(dict.fromkeys(harness.format for harness in harnesses))
        for done, name in enumerate(formats):
            alike = [harness for harness in harnesses if harness.format == name]
            if not (chosen := _accepted_folder(self.folder, name)).exists():
                tester = min(alike, key=lambda harness: harness.shape != "pipeline")
                spent += self._winnow(tester, chosen, (cpu_seconds - spent) / (len(formats) - done), deadline)
            accepted = [path.read_bytes() for path in chosen.iterdir()]
            for harness in alike:
                self._add(harness, accepted)
        return spent

    def _add(self, harness: Harness, seeds: list[bytes]) -> None:
        add_inputs(self.folder.corpus(harness.name), seeds)
        if harness.shape == "pipeline":
            add_inputs(first_seeds_folder(self.folder, harness.name), seeds[:MOST_FILES])

    def _winnow(self, harness: Harness, chosen: Path, cpu_seconds: float, deadline: float) -> float:
        """In growing batches, the likeliest first, so that running out of time loses only the least likely."""
        # Edges alone: by hit counts, any long file would look new.
        command = [str(self.folder.binary(harness.name).absolute()), "-merge=1", "-use_counters=0", "-timeout=2"]
        command += ["-detect_leaks=0", "-close_fd_mask=3", "kept"]
        environment = sanitizer_environment(leaks=False, symbolize=False, malloc_context_size=0)
        candidates = iter(dict.fromkeys(self._candidates(harness)))
        spent, size = 0.0, min(FIRST_BATCH, math.ceil(cpu_seconds / SECONDS_OF_A_CRASH))
        chosen.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=chosen.parent) as name:
            scratch = Path(name)
            (scratch / "kept").mkdir()
            while spent < cpu_seconds and time.monotonic() < deadline and (batch := list(islice(candidates, size))):
                with tempfile.TemporaryDirectory() as inputs:
                    for number, data in enumerate(batch):
                        Path(inputs, str(number)).write_bytes(data)
                    seconds = min(deadline - time.monotonic(), WALL_SECONDS_OF_A_CPU_SECOND * (cpu_seconds - spent + 1))
                    spent += run_bounded([*command, inputs], cwd=scratch, seconds=seconds, env=environment).cpu_seconds
                size *= 4
                if len(list(scratch.glob("crash-*"))) > 2 * MOST_CRASHING_SEEDS:
                    break  # each crash costs a restart, and the rest would do the same
            # A seed that crashes may have found a bug. In the corpus, the first round meets and reports it.
            crashing = sorted((path.read_bytes() for path in scratch.glob("crash-*")), key=len)
            self._add(harness, crashing[:MOST_CRASHING_SEEDS])
            (scratch / "kept").rename(chosen)
        return spent

    def _candidates(self, harness: Harness) -> Iterator[bytes]:
        passed, words = self._passed_to(harness), self._name_words(harness)
        hint = re.compile("|".join(words).encode(), re.IGNORECASE)
        examples = sorted(
            self._examples, key=lambda one: (not passed.search(one.context), not hint.search(one.context))
        )
        yield from _within(self._files(harness), MOST_FILES, MOST_FILE_BYTES)
        yield from _within((example.data for example in examples), MOST_EXAMPLES, MOST_EXAMPLE_BYTES)
        yield from FALLBACK_SEEDS

    def _files(self, harness: Harness) -> Iterator[bytes]:
        """Formats take turns, those named like the entry function first."""
        words = self._name_words(harness)
        named = [group.paths for group in self._samples if group.format in words]
        others = [group for group in self._samples if group.format not in words]
        for path in _in_turns(named + [group.paths for group in others if group.is_test_data]):
            yield (self.folder.root / path).read_bytes()
        rest = [group.paths[-FILES_OF_AN_INCIDENTAL_FORMAT:] for group in others if not group.is_test_data]
        for path in _in_turns(rest):
            yield (self.folder.root / path).read_bytes()[: harness.max_len]

    def _words(self, harness: Harness) -> list[bytes]:
        entries, others = self._symbols([harness.format]), self._symbols(harness.targets)
        near = words_near(self._references, entries, others)
        shipped = sorted(self._dictionaries, key=lambda words: -len(set(near).intersection(words)))
        return [*islice(chain(*shipped), MOST_REPOSITORY_WORDS), *near]

    def _symbols(self, names: list[str]) -> list[str]:
        wanted = set(names)
        declared = [function.symbol for function in self.api.functions if wanted & {function.name, function.symbol}]
        return declared + names

    def _entry_name(self, harness: Harness) -> str:
        names = (function.name for function in self.api.functions if function.symbol == harness.format)
        return next(names, harness.format)

    def _passed_to(self, harness: Harness) -> re.Pattern[bytes]:
        return re.compile(re.escape(self._entry_name(harness).rpartition("::")[2].encode()) + rb"\w*\s*\(")

    def _name_words(self, harness: Harness) -> tuple[str, ...]:
        return words_of(self._entry_name(harness))

    @cached_property
    def _named_seeds(self) -> list[bytes]:
        source = self.folder.source
        paths = matching_files("seeds", read_project_file(source).seeds, source_files(self.folder))
        fitting = sorted((size, path) for path in paths if (size := (source / path).stat().st_size) <= LARGEST_SAMPLE)
        return list(_within(((source / path).read_bytes() for _, path in fitting), MOST_NAMED, MOST_NAMED_BYTES))

    @cached_property
    def _samples(self) -> list[SampleGroup]:
        return find_samples(self.folder)

    @cached_property
    def _examples(self) -> list[Example]:
        return find_examples(self.folder)

    @cached_property
    def _dictionaries(self) -> list[list[bytes]]:
        return repository_dictionaries(self.folder)

    @cached_property
    def _references(self) -> References:
        return References(self.folder, self.build)


def accepted_seeds(folder: TaskFolder, harness: Harness) -> list[bytes]:
    """What `add_accepted` chose for the harness's format; for a call sequence, for any format."""
    own = _accepted_folder(folder, harness.format)
    paths = own.parent.glob("[0-9a-f]*/*") if harness.shape == "sequence" else own.glob("*")
    return [path.read_bytes() for path in sorted(paths) if path.stat().st_size <= harness.max_len]


def first_seeds_folder(folder: TaskFolder, pipeline: str) -> Path:
    """Its seeds as they were chosen. Its corpus soon has the fuzzer's finds among them, and none that crashes."""
    return folder.work / "first-seeds" / pipeline


def _accepted_folder(folder: TaskFolder, format_name: str) -> Path:
    return folder.work / "seeds" / input_name(format_name.encode())


def _in_turns(groups: list[list[Path]]) -> Iterator[Path]:
    return (path for turn in zip_longest(*groups) for path in turn if path)


def _within(inputs: Iterable[bytes], count: int, total_bytes: int) -> Iterator[bytes]:
    for data in islice(inputs, count):
        if len(data) <= total_bytes:
            total_bytes -= len(data)
            yield data
