"""`fetch-fixes`: leave each fix as a patch in a folder of its own. One that cannot be had does not stop the others."""

import re
import shutil

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import FixesOutput, KernelFacts, LivepatchFolder, LivepatchResult, PatchResult
from stage_runner.contracts.livepatch_spec import Fix
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import load, write_atomically
from stage_runner.livepatch.fixes import given_fixes
from stage_runner.livepatch.patches import diffs

LOOKUP_SECONDS = 120


def run(context: StageContext, kernel: KernelFacts) -> FixesOutput:
    if context.request.spec.built_by:
        return FixesOutput(fixes=_built_earlier(context))
    files, results = LivepatchFolder(context.folder.root), dict[str, PatchResult]()
    for number, fix in enumerate(given_fixes(context), 1):
        given = fix.id or fix.cve or fix.commit or f"fix-{number}"
        name = re.sub(r"[^A-Za-z0-9_]+", "-", given).strip("-")[:60] or "fix"
        while name.lower() in results:
            name = f"{name}-{number}"
        result = results[name.lower()] = PatchResult(id=given, name=name)
        try:
            patch = fix.patch or _download(context, fix, kernel, result)
            write_atomically(files.patch(name), patch.encode())
            result.original_patch = files.relative(files.patch(name))
            result.title = result.title or diffs.subject(patch)
            diffs.parse(patch)
        except ProblemError as failure:
            result.problem = failure.problem
    return FixesOutput(fixes=list(results.values()))


def _download(context: StageContext, fix: Fix, kernel: KernelFacts, result: PatchResult) -> str:
    from stage_runner.cve import look_up, look_up_commit

    context.report(StageProgress(message=result.id))
    seconds = min(context.seconds_left, LOOKUP_SECONDS)
    if fix.commit:
        return look_up_commit(fix.commit, seconds).patch
    found = look_up(fix.cve or "", kernel.version, seconds)
    result.title, result.notes = found.title[:200], found.notes
    return "\n".join(each.patch for each in found.chosen)


def _built_earlier(context: StageContext) -> list[PatchResult]:
    earlier = LivepatchFolder(context.folder.earlier)
    shutil.copytree(earlier.fixes, LivepatchFolder(context.folder.root).fixes, dirs_exist_ok=True)
    afresh: dict[str, object] = {"problem": None, "verification": None, "notes": [], "elapsed_seconds": 0}
    patches = load(earlier.root / context.folder.run_summary.name, LivepatchResult).patches
    return [patch.model_copy(update=afresh) for patch in patches if patch.build]
