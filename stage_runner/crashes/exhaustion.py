"""Whether a huge allocation does any harm. Address space that is reserved and never touched costs nothing."""

from dataclasses import replace

from stage_runner.contracts.crashes import Evidence
from stage_runner.crashes.case import Case
from stage_runner.crashes.replay import MEMORY_LIMIT_MB, Replayer

SIBLINGS = 24


def harm(case: Case, replayer: Replayer, data: bytes) -> Evidence:
    """Other inputs of the crash go too: the system refuses the very largest requests, and grants smaller ones."""
    paths = sorted(case.crash.inputs.glob(f"{case.harness.name}.*"))[:SIBLINGS]
    inputs = [data, *(path.read_bytes() for path in paths)]
    unlimited = ["-rss_limit_mb=0", "-malloc_limit_mb=0"]
    refusing = replace(replayer, flags=unlimited, asan_options={"max_allocation_size_mb": MEMORY_LIMIT_MB})
    if refused := refusing.run(data).trace:
        text = f"When the allocation is refused, it fails with {refused.crash_type}."
        return Evidence(points_to="library", source="experiment", text=text)
    # Without poisoning, ASan spends nothing on a block that the library does not touch.
    granting = replace(replayer, flags=unlimited, asan_options={"poison_heap": 0, "hard_rss_limit_mb": MEMORY_LIMIT_MB})
    if granting.run(*inputs).trace:
        text = f"When it is granted, the library goes on to fill more than {MEMORY_LIMIT_MB} MB of it."
        return Evidence(points_to="library", source="experiment", text=text)
    text = "The library reserves the memory but does not fill it, and copes when it is refused."
    return Evidence(points_to="harness", source="experiment", text=text)
