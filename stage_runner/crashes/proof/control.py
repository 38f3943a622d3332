"""The control experiment: the same calls, with the same arguments and outcomes, run clean on other data."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from stage_runner.crashes.proof.outcomes import succeeded
from stage_runner.crashes.proof.scene import Made, Scene
from stage_runner.crashes.replay import STARTED
from stage_runner.seeds.corpus import sample_inputs
from stage_runner.synthesis.blame import DATA
from stage_runner.synthesis.counterfactual import UNRELATED_PAYLOADS
from stage_runner.synthesis.program import CHUNK, LAST_OUTPUT, Program, Record, decode
from stage_runner.synthesis.traces import parse_trace

MAX_PROCESSES = 16
MAX_COSTLY_PROCESSES = 6
CORPUS_SAMPLE = 400
BATCH = 60
BATCH_BYTES = 100_000  # a trace spells out every byte, and the output that is kept is bounded
VARIED_BYTES = 12
EXTRA_CPU_SECONDS = 0.3

# Of a call: it succeeded, it failed, or nothing says which.
Outcomes = tuple[bool | None, ...]


def find_control(scene: Scene, accepted: Outcomes) -> bytes | None:
    """A payload for which the call at fault ends in one of the `accepted` ways."""
    records = tuple(_without_data(scene, record) for record in scene.program.records)
    pending = _payloads(scene)
    waiting: list[bytes] = []
    is_costly = scene.trace.family in ("timeout", "out-of-memory")
    for _ in range(MAX_COSTLY_PROCESSES if is_costly else MAX_PROCESSES):
        while len(waiting) < BATCH and sum(map(len, waiting)) < BATCH_BYTES and (payload := next(pending, b"")):
            waiting.append(payload)
        if not waiting:
            break
        ran, fitting = _try(scene, [Program(payload, records) for payload in waiting], accepted)
        # A leak may be noticed only after a later input, and one input may have prepared the way for the next.
        if fitting and _try(scene, fitting[:1], accepted)[1]:
            return fitting[0].payload
        waiting = [*(each.payload for each in fitting[1:]), *waiting[ran:]]
    return None


def _try(scene: Scene, programs: list[Program], accepted: Outcomes) -> tuple[int, list[Program]]:
    """How many were started, and those that ended well."""
    limit = scene.replayer.cpu_limit + EXTRA_CPU_SECONDS
    replay = scene.replayer.run(*(each.encode() for each in programs), cpu_limit=limit, traced=True)
    _, *parts = STARTED.split(replay.output)
    outputs = {int(position): output for position, output in zip(parts[::2], parts[1::2], strict=True)}
    ended = (at for at in outputs if not (replay.trace and at == replay.position))
    return replay.position + 1, [programs[at] for at in ended if _goes_as_far(scene, outputs[at], accepted)]


def _goes_as_far(scene: Scene, output: str, accepted: Outcomes) -> bool:
    made = [Made(scene.knowledge.catalog.by_id[traced.id], traced) for traced in parse_trace(output).calls]
    seen = {(each.call, succeeded(scene, each)) for each in made}
    wanted = {(each.call, succeeded(scene, each)) for each in scene.made if each.traced.returned}
    return wanted <= seen and any((scene.culprit, outcome) in seen for outcome in accepted)


def _without_data(scene: Scene, record: Record) -> Record:
    """Bytes that a record holds itself give way to the payload, or to the usual word."""
    roles = [field.role for call in scene.distinct if call.id == record.call for field in scene.fields_of(call)]
    fields = (
        b"" if role in DATA and not (role == "data" and value[:1] in (CHUNK, LAST_OUTPUT)) else value
        for role, value in zip(roles, record.fields, strict=False)
    )
    return replace(record, fields=tuple(fields))


def _payloads(scene: Scene) -> Iterator[bytes]:
    """Those least likely to crash come first, since each crash costs a process. An empty one would show nothing."""
    bench, payload = scene.case.bench, scene.program.payload
    keys = {call.key for call in scene.distinct}
    names = [each.name for each in bench.plan.harnesses if each.entry in keys] + [scene.case.harness.name]
    corpora = (sample_inputs(bench.folder.corpus(name), CORPUS_SAMPLE) for name in dict.fromkeys(names))
    known = (decode(data).payload for corpus in corpora for data in corpus)
    last = range(len(payload))[::-1][:VARIED_BYTES]
    varied = (each for at in last for each in (payload[:at], payload[:at] + b"a" + payload[at + 1 :]))
    return (each for each in chain(UNRELATED_PAYLOADS, known, [payload], varied) if 0 < len(each) < BATCH_BYTES)
