"""How a `livepatch` task ended."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.table import Table

from control_plane import untrusted
from control_plane.cli import failures
from control_plane.cli.client import Client
from control_plane.cli.durations import format_duration
from control_plane.cli.terminal import output, say, text
from control_plane.cli.wording import counted
from control_plane.views import JobView
from stage_runner.contracts.livepatch import VMLINUX, CheckRuns, LivepatchResult, PatchResult

STYLES = {"verified": "green", "built": "cyan", "not_needed": "cyan", "refused": "yellow"}
MOST_FUNCTIONS = 8
MOST_PATCH_BYTES = 16_384


def print_livepatch(client: Client, job: JobView, stored: dict[str, Any]) -> None:
    result, folder = LivepatchResult.model_validate(stored), Path(job.output_dir or "")
    for patch in result.patches:
        outcome = (patch.outcome.replace("_", " "), STYLES.get(patch.outcome, "red"))
        say(output, (patch.id, "bold"), "  ", outcome, "  ", (format_duration(patch.elapsed_seconds), "dim"))
        for line in _details(patch, folder):
            say(output, "  ", line)
        if patch.needs_review:
            _print_rewrite(patch, folder, is_here=client.artifacts_url(job.job_id) is None)
    verified = sum(patch.success for patch in result.patches)
    say(output, f"\n{verified} of {result.total} verified on {result.kernel.release}. {folder / 'result.jsonl'}")


def shortfall(stored: dict[str, Any]) -> int:
    """The exit status, unless every fix has its module."""
    problems = [patch.problem for patch in LivepatchResult.model_validate(stored).patches if patch.problem]
    return min(map(failures.exit_status, problems), default=failures.NOTHING_FOUND)


def _details(patch: PatchResult, folder: Path) -> list[str]:
    lines, notes = [patch.title], list(patch.notes)
    if patch.problem:
        lines += [patch.reason or "", patch.problem.remedy]
    if build := patch.build:
        names = [each.name + ("" if each.object == VMLINUX else f" [{each.object}]") for each in build.functions]
        more = f" and {len(names) - MOST_FUNCTIONS} more" if len(names) > MOST_FUNCTIONS else ""
        lines.append(f"Replaces {', '.join(names[:MOST_FUNCTIONS])}{more}")
        notes += build.notes
    if verification := patch.verification:
        lines.append(_check(verification.check) if verification.check else "")
        lines.append(
            f"Console: {folder / verification.console}" if verification.problem and verification.console else ""
        )
        notes += verification.notes
    lines.append(f"Module: {folder / patch.module}" if patch.module else "")
    return [line for line in lines + [f"Note: {note}" for note in notes] if line]


def _check(runs: CheckRuns) -> str:
    points = {"without the patch": runs.before, "with it": runs.after, "after reverting": runs.reverted}
    said = [f"{'passes' if passed else 'fails'} {when}" for when, passed in points.items() if passed is not None]
    return f"The check {', '.join(said)}" if said else ""


def _print_rewrite(patch: PatchResult, folder: Path, *, is_here: bool) -> None:
    why = patch.attempts[0].problem
    say(output, "  ", ("Needs review: ", "bold yellow"), f"a model's patch, after {counted(patch.retries, 'rewrite')}.")
    say(output, "  The original: ", why.message if why else "")
    say(output, "  The model says: ", patch.attempts[-1].explanation)
    paths = [patch.original_patch or "", patch.rewritten_patch or ""]
    say(output, "  Compare ", " and ".join(str(folder / path) for path in paths))
    if is_here:
        table = Table("Original", "Rewritten")
        for column in table.columns:
            column.overflow = "fold"
        with suppress(OSError):
            table.add_row(*(text(_diff(folder, path).expandtabs(4)) for path in paths))
            output.print(table)


def _diff(folder: Path, path: str) -> str:
    with untrusted.open_file(folder, path) as file:
        patch = file.read(MOST_PATCH_BYTES).decode(errors="replace")
    return patch[patch.find("\n--- ") + 1 :] if not patch.startswith("--- ") else patch
