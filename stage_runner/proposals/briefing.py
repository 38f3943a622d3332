"""The sections of data that questions are given. All that is quoted of the repository goes through `SourceTree`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from skills.privacy import is_secret
from skills.source_tree import Search, SourceTree
from skills.tools import RefusedError
from stage_runner.contracts.api import CType, Function
from stage_runner.contracts.coverage import BlockedBranch
from stage_runner.contracts.crashes import Frame, Trace
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.proposals import Draft
from stage_runner.crashes.case import Bench
from stage_runner.crashes.sources import library_frames, own_frames
from stage_runner.seeds.corpus import read_input
from stage_runner.seeds.samples import SampleGroup, find_samples
from stage_runner.synthesis.callbacks import declare
from stage_runner.synthesis.program import decode

LINES_BEFORE, LINES_AFTER = 45, 20
LONGEST_DOC = 700
MAX_FRAMES = 12
FRAMES_WITH_SOURCE = 4
LONGEST_INPUT = 300
MAX_MEMBERS = 40


class Briefing:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._folder = bench, bench.folder

    @cached_property
    def tree(self) -> SourceTree:
        return SourceTree(self._folder.root, [self._bench.build.tree])

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {function.name: function for function in self._bench.api.functions}

    def function_named(self, typed: str) -> Function | None:
        """Models leave out namespaces, and add parentheses."""
        name = typed.partition("(")[0].strip()
        within = [function for full, function in self.functions.items() if full.endswith(f"::{name}")]
        return self.functions.get(name) or (within[0] if len(within) == 1 else None)

    def assignment(self, draft: Draft, approach: str = "") -> str:
        lines = [f"Language: {draft.language.upper()}", f"Target: {draft.target or 'what the harness calls'}", approach]
        return "\n".join(filter(None, lines))

    def declarations(self, first: Iterable[str]) -> str:
        """Those functions in full, with their types; then the rest of the API, a line for each."""
        chosen = [self.functions[name] for name in dict.fromkeys(first) if name in self.functions]
        headers = dict.fromkeys(function.header for function in [*chosen, *self._bench.api.functions])
        types = (ctype for function in chosen for ctype in (function.result, *(each.type for each in function.params)))
        return "\n".join(
            [
                f"Public headers: {' '.join(f'<{header}>' for header in headers)}",
                *map(self.documented, chosen),
                *filter(None, dict.fromkeys(map(self._definition, types))),
                *(signature(function) for function in self._bench.api.functions if function not in chosen),
            ]
        )

    def documented(self, function: Function) -> str:
        notes = [" ".join(function.doc.split())[:LONGEST_DOC], *(f"Asserts {each}." for each in function.preconditions)]
        return f"// <{function.header}> {' '.join(notes)}\n{signature(function)}"

    def named_in(self, source: str) -> list[str]:
        """The public functions that a harness seems to call."""
        called = set(re.findall(r"(\w+)\s*\(", source))
        return [name for name, function in self.functions.items() if function.short_name in called]

    def excerpts(self, places: Iterable[tuple[str, int]], before: int = LINES_BEFORE, after: int = LINES_AFTER) -> str:
        """Numbered lines around each place, and none twice."""
        shown: set[tuple[str, int]] = set()
        parts = []
        for file, line in places:
            with suppress(RefusedError):
                lines = self.tree.text(file).split("\n")
                around = range(max(1, line - before), min(len(lines), line + after) + 1)
                if numbers := [number for number in around if (file, number) not in shown]:
                    shown.update((file, number) for number in numbers)
                    parts += [f"{file}:", *(f"{number}: {lines[number - 1][:200]}" for number in numbers)]
        return "\n".join(parts)

    def usage(self, function: Function) -> str:
        return self.tree.search(Search(text=f"{function.short_name}(", glob="*.[ch]*"))

    def harness(self, harness: Harness) -> str:
        """A generated one is a table of steps over a runtime, which would tell a model little."""
        if harness.is_generated:
            return f"{harness.name} is generated. It calls, as the input chooses: {', '.join(harness.targets)}"
        with suppress(RefusedError):
            return SourceTree(self._folder.root).text(harness.source)
        return ""

    def blocked(self, branches: Iterable[BlockedBranch]) -> str:
        return "\n".join(
            f"{branch.file}:{branch.line} in {branch.function}: `{branch.condition}` was never "
            f"{str(branch.missing).lower()}, with about {branch.behind} branches behind it"
            for branch in branches
        )

    def nearest_inputs(self, branches: Iterable[BlockedBranch]) -> str:
        """A corpus grows from the repository's files, so it is not shown where one of those may be a key."""
        if any(is_secret(path) for group in self._samples for path in group.paths):
            return ""
        lines = []
        for branch in branches:
            near = branch.nearest[0]
            if payload := decode(read_input(self._folder.corpus(near.harness), near.name) or b"").payload:
                lines.append(f"{branch.file}:{branch.line} is reached by {_shown(payload)}")
        return "\n".join(lines)

    def sample(self) -> str:
        paths = (path for group in self._samples if group.is_test_data for path in group.paths if not is_secret(path))
        return next((f"{path.name}: {_shown((self._folder.root / path).read_bytes())}" for path in paths), "")

    def crash(self, trace: Trace) -> str:
        stacks = {"Stack": trace.stack, "Freed at": trace.freed, "Allocated at": trace.allocated}
        access = f"{trace.access} of {trace.size} bytes" if trace.access else ""
        lines = [", ".join(filter(None, [trace.crash_type, access, trace.message, trace.region]))]
        for title, stack in stacks.items():
            lines += [f"{title}:", *map(_frame, own_frames(stack)[:MAX_FRAMES])] if own_frames(stack) else []
        return "\n".join(lines)

    def source_of(self, trace: Trace) -> str:
        frames = [*library_frames(trace.stack)[:FRAMES_WITH_SOURCE]]
        frames += [*library_frames(trace.freed)[:1], *library_frames(trace.allocated)[:1]]
        return self.excerpts(((frame.file, frame.line) for frame in frames), before=30, after=8)

    @cached_property
    def _samples(self) -> list[SampleGroup]:
        return find_samples(self._folder)

    def _definition(self, ctype: CType) -> str:
        api, base = self._bench.api, ctype
        while base.kind in ("pointer", "array") and base.target:
            base = base.target
        if base.kind == "function" and base.target:
            parameters = ", ".join(each.type.spelling for each in base.params)
            return f"{ctype.spelling} is {base.target.spelling} (*)({parameters})"
        if base.kind == "enum" and base.name in api.enums:
            return f"{base.spelling} {{ {', '.join(list(api.enums[base.name])[:MAX_MEMBERS])} }}"
        if base.kind == "record" and (record := api.records.get(base.name)) and record.fields:
            fields = " ".join(f"{declare(each.type, each.name)};" for each in record.fields[:MAX_MEMBERS])
            return f"{record.spelling} {{ {fields} }}"
        return ""


def signature(function: Function) -> str:
    own = function.params[1:] if function.kind == "method" else function.params
    parameters = [declare(each.type, each.name).strip() for each in own] + ["..."] * function.variadic
    head = function.name if function.kind == "constructor" else declare(function.result, function.name)
    return f"{head}({', '.join(parameters)});"


def _frame(frame: Frame) -> str:
    return f"  {frame.function[:200]} at {frame.file}:{frame.line} ({frame.origin})"


def _shown(data: bytes) -> str:
    start = data[:LONGEST_INPUT]
    text = start.decode("utf-8-sig", errors="replace")
    # The last character may have been cut in two.
    is_text = "\ufffd" not in (text if data == start else text[:-1]) and "".join(text.split()).isprintable()
    return (f"the text {text!r}" if is_text else f"hex {start.hex()}") + " ..." * (data != start)
