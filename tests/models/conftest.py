import time

import pytest

from skills.channel import Channel, History
from skills.connection import Connection
from skills.session import Session
from tests.support.model_server import KEY


@pytest.fixture
def transcript():
    return []


@pytest.fixture
def session_with(transcript):
    """`session_with(server, **connection)`: a session whose exchanges go to `transcript`."""

    def make(server=None, *, token_limit=0, seconds=120, history=None, variant="concise", temperature=None, **given):
        connection = Connection(**{"model": "scripted", "base_url": server and server.url, "api_key": KEY} | given)
        channel = Channel(connection, token_limit, history or History(), transcript.append)
        return Session(channel, time.monotonic() + seconds, variant, temperature)

    return make
