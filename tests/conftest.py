"""Fixtures that every area shares."""

import fcntl
import hashlib
import itertools
import os
import shutil
import signal
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.support.tasks import Task

settings.register_profile(
    "harrow", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("harrow")
# Hypothesis also draws on the constants of whichever modules are loaded, so that the order of tests would choose the
# examples. It has no setting for this.
mock.patch.object(providers, "_get_local_constants", providers.Constants).start()

# A shell starts background jobs with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def new_task(tmp_path):
    """`new_task(source, **spec)`: a task as `init` leaves it. See `Task.from_source`."""
    numbers = itertools.count()
    return lambda source, **spec: Task.from_source(tmp_path / f"task-{next(numbers)}", source, **spec)


@pytest.fixture(scope="session")
def prepared_task(tmp_path_factory):
    """`prepared_task(source, *stages)`: a task after those stages, which run once for all workers. Only read it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def prepare(source, *stages):
        root = shared / f"prepared-{hashlib.sha256(repr((source, stages)).encode()).hexdigest()[:12]}"
        with root.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not root.with_suffix(".done").exists():
                shutil.rmtree(root, ignore_errors=True)
                if len(stages) > 1:
                    shutil.copytree(prepare(source, *stages[:-1]).folder.root, root, symlinks=True)
                else:
                    Task.from_source(root, source)
                Task(root).run(stages[-1])
                root.with_suffix(".done").touch()
        return Task(root)

    return prepare


@pytest.fixture
def built_task(prepared_task, tmp_path):
    """`built_task(source, *later_stages, **spec)`: the test's own copy of a task after `analysis` and those stages."""
    numbers = itertools.count()

    def copy(source, *later_stages, **spec):
        root = tmp_path / f"built-{next(numbers)}"
        shutil.copytree(prepared_task(source, "analysis", *later_stages).folder.root, root, symlinks=True)
        return Task(root, **spec)

    return copy
