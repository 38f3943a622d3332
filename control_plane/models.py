"""From the settings to a connection with a model, and a test of it."""

import time

from control_plane.settings import Settings
from skills.connection import Connection
from stage_runner.contracts.models import NO_MODEL, ModelCheck

CHECK_SECONDS = 30.0
CHECK_TOKENS = 16


def connection_for(settings: Settings, model: str) -> Connection:
    priced = model == settings.model  # the prices are those of the installation's own model
    return Connection(
        model=model,
        base_url=settings.model_base_url and str(settings.model_base_url),
        api_key=settings.model_api_key,
        agent=settings.model_agent,
        stream=settings.model_stream,
        tools=settings.model_tools,
        idle_seconds=settings.model_idle_seconds,
        context_tokens=settings.model_context_tokens,
        answer_tokens=settings.model_answer_tokens,
        parallel=settings.model_parallel,
        input_price=settings.model_input_price if priced else None,
        output_price=settings.model_output_price if priced else None,
    )


def check_connection(settings: Settings, seconds: float = CHECK_SECONDS) -> ModelCheck:
    """Sends one short request that holds nothing of any task. It blocks, so call it outside an event loop."""
    from skills.backends import backend_for
    from skills.shapes import BackendError, Message, Request

    if not settings.model or settings.model == NO_MODEL:
        return ModelCheck(ok=False, model=None, message="No model is set.")
    connection = connection_for(settings, settings.model)
    began = time.monotonic()
    request = Request([Message(role="user", text="Reply with the word: ready")], CHECK_TOKENS, began + seconds)
    try:
        backend_for(connection).complete(request)
    except BackendError as failure:
        ok, message = False, connection.explain(failure)
    else:
        ok, message = True, f"{settings.model} answers."
    return ModelCheck(ok=ok, model=settings.model, seconds=time.monotonic() - began, message=message)
