"""Before anything is built: what a fix changes in the object code, and whether that stands in the way."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.builder import Job
from stage_runner.livepatch.kernel.units import Unit
from stage_runner.livepatch.objects.comparison import Changes, compare
from stage_runner.livepatch.objects.compiling import Compilation, CompileError
from stage_runner.livepatch.objects.layouts import Layouts
from stage_runner.livepatch.objects.pieces import Pieces
from stage_runner.livepatch.patches import overlay
from stage_runner.livepatch.patches.lexing import without_comments
from stage_runner.proposals.diagnostics import boil_down

Compiled = tuple[Compilation, Pieces, Layouts]

SAMPLE = 4  # of a fix that reaches too many units, so many are looked at for a better reason to refuse it


@dataclass(frozen=True)
class ChangedUnit:
    unit: Unit
    before: Compilation
    after: Compilation
    changes: Changes
    globals: set[str]  # what it defines for other units after the fix


def assess(job: Job) -> list[ChangedUnit]:
    patched = job.scratch / "patched"
    is_included = any(path in job.index.includers or path.endswith(".h") for path in job.sources.changed)
    overlay.link_tree(job.sources, patched, every_folder=is_included)
    overlay.write_files(job.sources, patched, keep_numbers=True)
    try:
        found = _compare_all(job, patched)
    except CompileError:
        # Once more, so that the errors have the patched file's own line numbers. Kept numbers can also clash.
        overlay.write_files(job.sources, patched, keep_numbers=False)
        try:
            found = _compare_all(job, patched)
        except CompileError as failure:
            message = f"With the fix, the kernel does not compile:\n{boil_down(str(failure))}"
            raise ProblemError("does_not_compile", message, "It may depend on other commits.") from None
    _check_whole(job, found)
    return found


def _compare_all(job: Job, patched: Path) -> list[ChangedUnit]:
    found = []
    for (before, old_pieces, old_layouts), (after, new_pieces, new_layouts) in _compile_all(job, patched):
        _check_layouts(old_layouts, new_layouts)
        changes = compare(before.unit, old_pieces, new_pieces)
        if changes.hooked or changes.added_globals or before.unit.source in job.sources.changed:
            shared = {name for name, piece in new_pieces.named.items() if not piece.is_static}
            found.append(ChangedUnit(before.unit, before, after, changes, shared))
        else:
            shutil.rmtree(before.folder)
            shutil.rmtree(after.folder)
    return found


def _compile_all(job: Job, patched: Path) -> Iterator[tuple[Compiled, Compiled]]:
    """Only as many at once as there are cores, so that a refusal ends the work and scratch space stays small."""
    kernel, at_once = job.index.kernel, max(job.programs.cores // 2, 1)
    units = [unit for unit in job.units if unit.source.endswith(".c")]
    units = units if len(job.units) <= job.max_units else units[:SAMPLE]
    with ThreadPoolExecutor(job.programs.cores) as pool:
        for first in range(0, len(units), at_once):
            started = []
            for number, unit in enumerate(units[first : first + at_once], first):
                before = Compilation(kernel, unit, kernel.source, job.scratch / f"before-{number}", job.programs)
                after = Compilation(kernel, unit, patched, job.scratch / f"after-{number}", job.programs)
                started.append((before, pool.submit(_compile_original, before), after, pool.submit(after.compile)))
            for before, old, after, new in started:
                yield (before, *old.result()), (after, *new.result())


def _compile_original(compilation: Compilation) -> tuple[Pieces, Layouts]:
    try:
        return compilation.compile()
    except CompileError as failure:
        message = f"Even without the fix, {compilation.unit.source} does not compile:\n{boil_down(str(failure))}"
        is_generated = "No such file or directory" in str(failure)
        remedy = "It needs a file that the kernel's build generates: give a built tree with --kernel."
        raise ProblemError(
            "kernel_does_not_compile", message, remedy if is_generated else "Use the compiler that built the kernel."
        ) from None


def _check_layouts(old: Layouts, new: Layouts) -> None:
    if changes := old.changes(new):
        message = f"The fix changes {'; and '.join(changes[:3])}. What is already in memory would be misread."
        remedy = "Leave the type as it is, and keep new state in a shadow variable (klp_shadow_get_or_alloc)."
        raise ProblemError("changed_layout", message, remedy)


def _check_whole(job: Job, found: list[ChangedUnit]) -> None:
    if len(job.units) > job.max_units:
        message = f"The fix changes a header that {len(job.units):,} objects include, and each must be compiled twice."
        raise ProblemError("too_wide", message, "Raise --max-objects, or change only the callers that matter.")
    for unit in job.units:
        if not unit.source.endswith(".c") and _assembly_differs(job, unit):
            message = f"The fix changes {unit.source}, which is assembly and has no hook for ftrace."
            raise ProblemError("not_hookable", message, "Put the correction in the C code that calls it.")
    added = [name for each in found for name in each.changes.added_state]
    removed = [name for each in found for name in each.changes.removed_state]
    if added and removed:
        message = (
            f"The fix replaces the variable `{removed[0]}` with `{added[0]}`, which would start without its value."
        )
        raise ProblemError("changed_data", message, "Keep the variable's name, type and place.")
    if any(each.changes.hooked for each in found):
        return
    sources = job.sources
    is_reworded = all(
        without_comments(sources.original(path)).split() == without_comments(sources.text(path)).split()
        for path in sources.changed
    )
    if found and not is_reworded and all(each.before.preprocessed() == each.after.preprocessed() for each in found):
        raise ProblemError("not_in_config", "This kernel's configuration leaves out the lines that the fix changes.")
    if unused := [name for each in found for name in each.changes.added_globals]:
        message = f"The fix only adds `{unused[0]}`, and changes no function that the kernel has."
        raise ProblemError("nothing_to_hook", message, "Give it together with the commit that uses it.")
    raise ProblemError("no_change", "With and without the fix, this kernel compiles to the same code.")


def _assembly_differs(job: Job, unit: Unit) -> bool:
    trees = (job.index.kernel.source, job.scratch / "patched")
    before, after = (Compilation(job.index.kernel, unit, tree, job.scratch, job.programs) for tree in trees)
    return before.preprocessed() != after.preprocessed()
