"""A stage and `ask` by turns, as a graph's `consult` runs them, in the test's own process."""

import os
from unittest import mock

from control_plane.models import connection_for
from control_plane.settings import Settings


def reaching(server, **settings):
    """Within this, `think` stages that run in the test's process reach the scripted server."""
    connection = connection_for(Settings(**server.settings | settings), "scripted")
    return mock.patch.dict(os.environ, connection.environment)


def consult(task, stage, server, rounds=3, **params):
    """The stage's last output. `task` is a `Task`, and is given the scripted model."""
    task.spec = task.spec.model_copy(update={"model": task.spec.model or "scripted"})
    answers = None
    for left in range(rounds, -1, -1):
        output = task.run(stage, **params, may_ask=left > 0, answers=answers)
        if not output.questions:
            break
        with reaching(server):
            asked = task.run("ask", asker=latest(task, stage))
        if not asked.answered:
            break
        answers = latest(task, "ask")
    return output


def latest(task, stage):
    """The key of the stage's last attempt."""
    return f"{stage}-{task._attempts[stage]}-0"
