"""Settling, at submission, which model a task asks and how."""

from pathlib import Path
from typing import Any

from control_plane import untrusted
from control_plane.models import connection_for
from control_plane.output import OutputFolder
from control_plane.settings import Settings
from control_plane.store import config, tasks
from control_plane.store.database import Store
from skills.connection import NOWHERE_TO_ASK
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.models import NO_MODEL, REPLAY, TRANSCRIPT
from stage_runner.contracts.task import TaskSpec


def settle_model(store: Store, environment: Settings, spec: TaskSpec, *, by_operator: bool) -> dict[str, Any]:
    """The spec's model fields, filled in. Only the installation's own user can turn a model on or lift its limit."""
    with store.read() as connection:
        settings = environment.overridden(config.get(connection))
    model = spec.model or settings.model
    if model in (None, NO_MODEL):
        return {"model": None}
    assert model
    if not model.startswith(REPLAY):
        if not by_operator and not settings.model:
            raise ProblemError("bad_model", "This server uses no model.", "Its operator can set HARROW_MODEL.")
        if not connection_for(settings, model).leads_somewhere:
            raise ProblemError("bad_model", NOWHERE_TO_ASK, "Or run with --model none.")
    elif not by_operator and Path(model.removeprefix(REPLAY)).is_absolute():
        raise ProblemError("bad_model", "A server replays only its own tasks' transcripts.", "Use replay:TASK.")
    most = settings.model_token_limit
    limit = most if spec.token_limit is None else spec.token_limit
    if not by_operator and most and not 0 < limit <= most:
        remedy = "Its operator can raise HARROW_MODEL_TOKEN_LIMIT."
        raise ProblemError("bad_model", f"This server allows a task at most {most:,} tokens.", remedy)
    return {
        "model": model,
        "temperature": settings.model_temperature if spec.temperature is None else spec.temperature,
        "prompt": spec.prompt or settings.model_prompt,
        "token_limit": limit,
    }


def place_replay(store: Store, output: OutputFolder, spec: TaskSpec, folder: TaskFolder) -> None:
    if not spec.model or not spec.model.startswith(REPLAY):
        return
    from skills.transcript import MAX_TRANSCRIPT_BYTES, parse_transcript

    named = spec.model.removeprefix(REPLAY)
    if Path(named).is_absolute():
        path = Path(named).resolve()
    else:
        with store.read() as connection:
            row = tasks.find(connection, named)
        path = output.task(row.folder).root / TRANSCRIPT
    try:
        with untrusted.open_file(path.parent, path.name) as file:
            content = file.read(MAX_TRANSCRIPT_BYTES + 1)
        if len(content) > MAX_TRANSCRIPT_BYTES:
            raise ValueError(f"it is larger than {MAX_TRANSCRIPT_BYTES >> 20} MB")
        if not parse_transcript(content):
            raise ValueError("it is empty")
    except (OSError, ValueError) as failure:
        cause = failure.strerror if isinstance(failure, OSError) else failure
        remedy = f"Name a task that asked a model, or its {TRANSCRIPT}."
        raise ProblemError("bad_model", f"The transcript of {named} cannot be replayed: {cause}.", remedy) from None
    (folder.inputs / TRANSCRIPT).write_bytes(content)
