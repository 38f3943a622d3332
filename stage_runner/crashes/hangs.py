"""Where a hang is stuck. One stack shows only where the loop happened to be."""

from stage_runner.contracts.crashes import Evidence, Frame, Trace
from stage_runner.crashes.replay import Replayer

# Inputs that libFuzzer ran for seconds, and that end within this much CPU time alone, met a busy machine.
CONFIRM_SECONDS = 0.8
# Enough to tell a candidate that ends from one that does not, while shrinking it.
BRIEF_SECONDS = 0.12
# Far past BRIEF_SECONDS: work that merely grows with the input does not make that jump.
PATIENT_SECONDS = 3.0
# A generated harness can stretch its input. Past this, a shrunken input says nothing of the work that it asks for.
STRETCHED_BYTES = 1024
SAMPLE_SECONDS = (0.04, 0.05, 0.06, 0.07, 0.08, 0.09)
SAMPLED = "in every sample of its stack, these calls had not returned"


def stuck_trace(replayer: Replayer, data: bytes, first: Trace) -> Trace:
    """`first`, cut to the calls that never returned in any of several runs."""
    stack = first.stack[::-1]
    for seconds in SAMPLE_SECONDS:
        sampled = replayer.run(data, cpu_limit=seconds).trace
        if sampled and any(frame.origin == "library" for frame in sampled.stack):
            stack = _common_callers(stack, sampled.stack[::-1])
    if not any(frame.origin == "library" for frame in stack):
        stack = first.stack[::-1]
    return first.model_copy(update={"stack": stack[::-1], "message": SAMPLED})


def patience(replayer: Replayer, minimised: bytes, original: bytes, passed_bytes: int) -> Evidence:
    """Tells an endless loop from work that grows with the input, which shrinks to just over BRIEF_SECONDS."""
    if replayer.resembles(replayer.run(minimised, cpu_limit=PATIENT_SECONDS)):
        if passed_bytes > len(minimised) + STRETCHED_BYTES:
            return _grows_with(passed_bytes)
        text = f"{len(minimised)} bytes of input keep it running for over {PATIENT_SECONDS:g} CPU seconds."
        return Evidence(points_to="library", source="experiment", text=text)
    if original != minimised and replayer.resembles(replayer.run(original, cpu_limit=PATIENT_SECONDS)):
        return _grows_with(len(original))
    text = f"It is slow rather than stuck: even unoptimised and under ASan it ends within {PATIENT_SECONDS:g} seconds."
    return Evidence(points_to="harness", source="experiment", text=text)


def _grows_with(size: int) -> Evidence:
    text = f"The work grows with the input, to over {PATIENT_SECONDS:g} CPU seconds for {size} bytes. "
    text += "Whether that is a bug depends on what the library promises."
    return Evidence(points_to="neither", source="experiment", text=text)


def _common_callers(one: list[Frame], other: list[Frame]) -> list[Frame]:
    common = []
    for mine, theirs in zip(one, other, strict=False):
        if mine.function != theirs.function:
            break
        common.append(mine)
        if mine.line != theirs.line:
            break
    return common
