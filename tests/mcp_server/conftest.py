import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.control.conftest import new_plane, own_environment, small_plane  # noqa: F401
from tests.support.cve_server import CveServer
from tests.support.tasks import REPOSITORY
from tests.support.waiting import wait_for

TOKEN = "the-token-of-these-tests"
SCRIPTED = ["-m", "tests.support.scripted_harrow"]
CVE = "CVE-2031-10001"
DIFF = "--- a/lib/demo.c\n+++ b/lib/demo.c\n@@ -1 +1 @@\n-old\n+new in {}\n"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def cves():
    with CveServer() as server:
        server.publish(CVE, {release: DIFF.format(release) for release in ("6.1.129", "6.14")})
        yield server


def environment_for(home, **more):
    return {"PATH": os.environ["PATH"], "PYTHONPATH": str(REPOSITORY), "HARROW_HOME": str(home), **more}


def over_stdio(environment, *arguments, program=SCRIPTED, **options):
    command = StdioServerParameters(command=sys.executable, args=[*program, "mcp", *arguments], env=environment)
    return Client(command, **options)


@asynccontextmanager
async def over_http(url, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, timeout=120) as http,
        Client(streamable_http_client(f"{url}/api/mcp", http_client=http), **options) as client,
    ):
        yield client


@contextmanager
def serving(environment, log):
    with log.open("w") as output:
        command = [sys.executable, *SCRIPTED, "mcp", "--http", "--port", "0"]
        process = subprocess.Popen(command, env=environment | {"HARROW_TOKEN": TOKEN}, stdout=output, stderr=output)
    try:
        wait_for(lambda: "listening" in log.read_text() or process.poll() is not None)
        yield re.search(r"listening on (\S+)", log.read_text())[1]
    finally:
        process.terminate()
        process.wait(120)
    assert "Traceback" not in log.read_text()


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text
