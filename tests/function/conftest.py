import pytest

from stage_runner.contracts.function import FunctionFolder, HarnessResult, HarnessSpec
from stage_runner.documents import load
from tests.function.sources import LIBRARY


class Run:
    """The stages of a `harness` task, in the order that its graph has them."""

    def __init__(self, task):
        self.task, self.folder = task, FunctionFolder(task.folder.root)

    @property
    def spec(self):
        return load(self.folder.harness_spec, HarnessSpec)

    def study(self):
        return self.task.run("function-knowledge")

    def artifact(self, name):
        return (self.folder.knowledge / name).read_text()

    def finish(self, written=None):
        if written is None:
            self.study()
            written = self.task.run("function-harness")
        trial = self.task.run("function-trial") if written.ready else written
        if trial.crashed:
            self.task.run("function-verdicts")
        return self.task.run("function-report", so_far=HarnessResult(rounds=int(written.ready)))


@pytest.fixture
def about(built_task, new_task):
    """`about(function, source, **spec)`. The library comes with its build in the cache."""

    def make(function, source=LIBRARY, **spec):
        task = built_task if source is LIBRARY else new_task
        return Run(task(source, kind="harness", function=function, **{"trial_seconds": 1, **spec}))

    return make
