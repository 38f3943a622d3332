"""For a `think` stage: a session with the task's model, which keeps the task's transcript and accounts."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from skills.channel import Channel, History
from skills.connection import Connection
from skills.session import Session
from skills.transcript import Exchange, parse_transcript
from stage_runner.context import StageContext
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.models import REPLAY, TRANSCRIPT, ModelUsage
from stage_runner.contracts.stage import StageProgress

SECONDS_TO_WIND_UP = 1.0


@contextmanager
def open_session(context: StageContext) -> Iterator[Session]:
    """Afterwards, `session.channel.stopped` says why the model should be asked nothing more, if so."""
    folder, spec = context.folder, context.request.spec
    assert spec.model
    own = folder.stage(context.request) / TRANSCRIPT
    earlier = [path for path in _transcripts(context) if path != own]
    history = History([exchange for path in earlier for exchange in _read(path)], _read(own))
    if spec.model.startswith(REPLAY):
        connection = Connection(model=spec.model)
        history.replay = parse_transcript((folder.inputs / TRANSCRIPT).read_bytes())
    else:
        connection = Connection.from_environment(os.environ)
    usage = sum(map(_usage_of, history.own), ModelUsage(name=spec.model))

    def record(exchange: Exchange) -> None:
        nonlocal usage
        for file in files:
            file.write(_line(exchange))
        usage += _usage_of(exchange)
        context.report(StageProgress(message=f"Asking {spec.model}: {exchange.skill}", model=usage))

    with ExitStack() as stack:
        # Both are whole after every exchange, since the stage may be dismissed at any moment.
        files = [stack.enter_context(_begun(own, history.own))]
        with suppress(IsADirectoryError):  # a build can leave anything under that name
            files.append(stack.enter_context(_begun(folder.root / TRANSCRIPT, [*history.earlier, *history.own])))
        channel = Channel(connection, spec.token_limit or 0, history, record)
        context.report(StageProgress(message=f"Asking {spec.model}", model=usage))
        stack.callback(lambda: context.report(StageProgress(model=usage + ModelUsage(stopped=channel.stopped))))
        deadline = time.monotonic() + context.seconds_left - SECONDS_TO_WIND_UP
        yield Session(channel, deadline, spec.prompt or "concise", spec.temperature)


@contextmanager
def _begun(path: Path, exchanges: Sequence[Exchange]) -> Iterator[BinaryIO]:
    """A new file in that place, kept open, so that no link which is put there later is written through."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    with partial.open("xb", buffering=0) as file:
        file.write(b"".join(map(_line, exchanges)))
        partial.replace(path)
        yield file


def _transcripts(context: StageContext) -> list[Path]:
    """Oldest first. No stage can write another's folder, so those of `think` stages are safe from the repository."""
    thinkers = [name for name, stage in STAGES.items() if stage.trust == "think"]
    paths = [
        path for path in context.folder.stages.glob(f"*/{TRANSCRIPT}") if path.parent.name.rsplit("-", 2)[0] in thinkers
    ]
    return sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path))


def _read(path: Path) -> list[Exchange]:
    """Without a last line that a kill cut short."""
    return parse_transcript(path.read_bytes().rpartition(b"\n")[0]) if path.exists() else []


def _line(exchange: Exchange) -> bytes:
    return exchange.model_dump_json().encode() + b"\n"


def _usage_of(exchange: Exchange) -> ModelUsage:
    """A replay spends nothing."""
    if exchange.replayed:
        return ModelUsage(requests=1)
    usage = exchange.reply.usage
    return ModelUsage(requests=1, tokens=usage.tokens, **usage.model_dump())
