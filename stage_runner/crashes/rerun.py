"""Replays a suspect in the clean build, minimises its input, and tries its standalone reproducer."""

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.crashes import Evidence, Reproduction
from stage_runner.crashes import hangs
from stage_runner.crashes.case import Case
from stage_runner.crashes.generated import longest_argument
from stage_runner.crashes.minimise import minimise
from stage_runner.crashes.rebuild import clean_binary
from stage_runner.crashes.replay import Replay, Replayer
from stage_runner.crashes.standalone import verified_reproducer
from stage_runner.documents import load, save, write_atomically

REPLAYS = 5
COSTLY_REPLAYS = 2
COSTLY_SECONDS = 0.1
MINIMISING_CPU_SECONDS = 0.8
# An input that only just fills the stack would not fill it in anyone else's build, so it is only halved.
RECURSION_PIECES = 2


def rerun(case: Case) -> None:
    reproduction = load(case.crash.reproduction, Reproduction)
    if reproduction.problem or reproduction.replays:
        return
    try:
        replayer = _confirm(case, reproduction)
    except ProblemError as failure:
        reproduction.problem, replayer = failure.problem.message, None
    # Saved before the reproducer is tried: a verdict does not need one, and time may run out.
    save(case.crash.reproduction, reproduction)
    if replayer and reproduction.reproduced and all(each.points_to == "library" for each in reproduction.evidence):
        reproduction.reproducer = verified_reproducer(case, reproduction, replayer)
        save(case.crash.reproduction, reproduction)


def _confirm(case: Case, reproduction: Reproduction) -> Replayer:
    bench, expected = case.bench, case.sample.trace
    data = original = case.crash.reduced(case.sample.name).read_bytes()
    is_hang = expected.family == "timeout"
    replayer = Replayer(bench.sources, clean_binary(case, reproduction.flavour), expected, bench.deadline)
    replayer.cpu_limit = hangs.BRIEF_SECONDS if is_hang else replayer.cpu_limit
    first = replayer.run(data)
    if replayer.resembles(first) and (shorter := _minimise(case, replayer, data, first)) != data:
        alone = replayer.run(shorter)  # it was tried after other inputs, in one process
        data, first = (shorter, alone) if _is_same(alone, first) else (data, first)
    write_atomically(case.crash.minimised, data)

    count = COSTLY_REPLAYS if first.cpu_seconds > COSTLY_SECONDS else REPLAYS
    replays = [first, *(replayer.run(data) for _ in range(count - 1))]
    crashed = [replay for replay in replays if replayer.resembles(replay)]
    if not any(replay.ran for replay in replays):
        reproduction.problem = f"The rebuilt harness did not start: {first.output.strip()[-300:]}"
    if crashed and is_hang:
        passed_bytes = longest_argument(replayer, data) if case.is_generated else len(data)
        reproduction.evidence.append(hangs.patience(replayer, data, original, passed_bytes))
    elif other := next((replay.trace for replay in replays if replay.trace and not crashed), None):
        text = f"In the clean build the input gives {other.crash_type} instead."
        reproduction.evidence.append(Evidence(points_to="neither", source="experiment", text=text))
    reproduction.replays, reproduction.reproduced = sum(replay.ran for replay in replays), len(crashed)
    reproduction.minimised_bytes = len(data)
    reproduction.trace = crashed[0].trace if crashed and not is_hang else None
    return replayer


def _is_same(replay: Replay, first: Replay) -> bool:
    if replay.trace is None or first.trace is None or replay.trace.family != first.trace.family:
        return False
    kind = (replay.signature, replay.trace.crash_type, replay.trace.access)
    return first.trace.family == "timeout" or kind == (first.signature, first.trace.crash_type, first.trace.access)


def _minimise(case: Case, replayer: Replayer, data: bytes, first: Replay) -> bytes:
    allowance = replayer.cpu_spent + MINIMISING_CPU_SECONDS
    payload, rebuild = case.payload_of(data)
    cpu_limit = min(replayer.cpu_limit, 0.3 + first.cpu_seconds * 2)

    def screen(payloads: list[bytes]) -> list[bool]:
        return replayer.screen([*map(rebuild, payloads)], lambda replay: _is_same(replay, first), cpu_limit)

    def can_go_on() -> bool:
        return replayer.cpu_spent + first.cpu_seconds < allowance and case.bench.seconds_left > 2

    finest = max(1, len(payload) // RECURSION_PIECES) if replayer.expected.family == "recursion" else 1
    return rebuild(minimise(payload, screen, can_go_on, finest))
