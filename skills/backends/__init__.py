"""The ways to reach a model, behind `shapes.Backend`."""

from skills.connection import Connection
from skills.shapes import Backend


def backend_for(connection: Connection) -> Backend:
    """Imported here because `openai` takes most of a second, which a replay need not spend."""
    if connection.agent:
        from skills.backends.agent import Agent

        return Agent(connection)
    from skills.backends.endpoint import Endpoint

    return Endpoint(connection)
