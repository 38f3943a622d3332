"""A task's events as they happen."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy.exc import SQLAlchemyError

from control_plane.api.installation import Here, Id, Installation
from control_plane.views import ACTIVE, Event, JobView
from stage_runner.contracts.base import ProblemError

router = APIRouter(tags=["tasks"])

POLL_SECONDS = 0.3
# Spelled out, or FastAPI would document a refusal as an event stream too.
REFUSAL = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorReply"}}}}


async def _open_stream(here: Here, job_id: Id) -> AsyncIterator[None]:
    """Refusals come from here, since a stream that has begun can no longer change its status."""
    await run_in_threadpool(here.service.events, job_id, limit=1)
    if here.event_streams >= here.rules.max_event_streams:
        raise ProblemError("too_many", f"At most {here.rules.max_event_streams} event streams can be open.")
    here.event_streams += 1
    try:
        yield
    finally:
        here.event_streams -= 1


@router.get(
    "/task/{job_id}/events",
    response_class=EventSourceResponse,
    dependencies=[Depends(_open_stream)],
    responses={"4XX": REFUSAL, "5XX": REFUSAL},
)
async def follow_events(
    here: Here,
    job_id: Id,
    after: Annotated[int, Query(ge=0)] = 0,
    last_event_id: Annotated[int | None, Header(alias="Last-Event-ID", ge=0)] = None,
    follow: bool = True,
) -> AsyncIterable[Event | JobView]:
    """Every event after the given id. The last message is `end`, with the job view; without it, connect again."""
    # If the database goes away or the task is pruned, the client learns so when it connects again.
    with suppress(SQLAlchemyError, ProblemError):
        async for message in _messages(here, job_id, after if last_event_id is None else last_event_id, follow):
            yield message


async def _messages(here: Installation, job_id: str, seen: int, follow: bool) -> AsyncIterator[Any]:
    """Untyped, because FastAPI documents the route's annotation as the type of a message's `data`."""
    # The view is fetched only when the status may have changed.
    job = await run_in_threadpool(here.service.get, job_id)
    while not here.closing:
        events = await run_in_threadpool(here.service.events, job.job_id, seen)
        for event in events:
            yield ServerSentEvent(id=str(event.id), event=event.type, data=event)
            seen = event.id
        if any(event.type == "status" for event in events):
            job = await run_in_threadpool(here.service.get, job.job_id)
        if events:
            continue
        if job.status not in ACTIVE or not follow:
            yield ServerSentEvent(event="end", data=job)
            return
        await asyncio.sleep(POLL_SECONDS)
