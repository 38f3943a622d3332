"""`patch-report`: bring result.jsonl and run_summary.json up to date. Each is written whole, so no line is doubled."""

from collections import Counter

from stage_runner.context import StageContext
from stage_runner.contracts.base import Model
from stage_runner.contracts.livepatch import (
    LivepatchFolder,
    LivepatchResult,
    MetaLine,
    PatchReportOutput,
    PatchReportParams,
    PatchResult,
    SummaryLine,
)
from stage_runner.documents import load, save, write_atomically


def run(context: StageContext, params: PatchReportParams) -> PatchReportOutput:
    spec, files = context.request.spec, LivepatchFolder(context.folder.root)
    for ended in params.ended:
        save(files.result(ended.name), ended)
    patches = [load(files.result(name), PatchResult) for name in params.names]
    chosen = spec.model_dump(include={"builder", "model", "temperature", "prompt"})
    meta = MetaLine(task_id=context.request.task_id, kernel=params.kernel, total=params.total, **chosen)
    lines: list[Model] = [meta, *patches]
    if len(patches) == params.total:
        summary = SummaryLine(
            total=params.total,
            succeeded=sum(patch.success for patch in patches),
            outcomes=Counter(patch.outcome for patch in patches),
            retries=sum(patch.retries for patch in patches),
            elapsed_seconds=round(sum(patch.elapsed_seconds for patch in patches), 1),
        )
        lines.append(summary)
    write_atomically(files.results, "".join(f"{line.model_dump_json()}\n" for line in lines).encode())
    save(context.folder.run_summary, LivepatchResult(kernel=params.kernel, total=params.total, patches=patches))
    return PatchReportOutput(reported=len(patches))
