"""What a `harness` task made, and how it did."""

from pathlib import Path
from typing import Any

from control_plane.cli.client import Client
from control_plane.cli.durations import format_duration
from control_plane.cli.fuzz_summary import print_fuzz, real_bugs
from control_plane.cli.terminal import output, print_facts, say
from control_plane.cli.wording import counted, share
from control_plane.views import JobView
from stage_runner.contracts.function import FunctionFolder, HarnessResult
from stage_runner.contracts.summary import FuzzResult

MAX_STUBS_SHOWN = 8


def has_real_bug(client: Client, stored: dict[str, Any]) -> bool:
    return bool(real_bugs(client, {"findings": stored["findings"]}))


def print_harness(client: Client, job: JobView, stored: dict[str, Any]) -> None:
    result, folder = HarnessResult.model_validate(stored), FunctionFolder(Path(job.output_dir or ""))
    if not (function := result.function):
        return
    if result.run.status == "success":
        say(output, (f"The harness for {function.name} works.", "bold green"), f" {result.run.detail}")
    print_fuzz(client, job, FuzzResult(findings=result.findings, warnings=result.warnings).model_dump())
    rows = [("Function", f"{function.name} at {function.file}:{function.line}, read with {result.index}")]
    if result.artifacts:
        rows.append(("Knowledge", f"{folder.knowledge}: {', '.join(Path(each).name for each in result.artifacts)}"))
    if result.harness:
        through = f", through {result.entry}" if result.route == "caller" else ""
        rows.append(
            ("Harness", f"{folder.root / result.harness}{through}{', by the model' * (result.author == 'model')}")
        )
    if names := [stub.name for stub in result.stubs]:
        more = f" and {len(names) - MAX_STUBS_SHOWN} more in {folder.harness_spec.name}"
        rows.append(("Stubs", ", ".join(names[:MAX_STUBS_SHOWN]) + more * (len(names) > MAX_STUBS_SHOWN)))
    if result.executions:
        rows.append(
            ("Fuzzed", f"{counted(result.executions, 'input')} in {format_duration(result.fuzz_cpu_seconds)} of CPU")
        )
    if result.function_coverage.total:
        rows.append(("Covered", share(result.function_coverage, "branches of the function")))
    if result.coverage.functions.total:
        rows.append(("Coverage", str(folder.coverage / "html" / "index.html")))
    output.print()
    print_facts([*rows, ("Output", str(folder.root))])
