import pytest

from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.crashes.findings import publish_findings
from stage_runner.crashes.intake import record_crash
from stage_runner.documents import load_or_empty, save, write_atomically
from stage_runner.toolchain.linking import link_harness
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment


class BuiltHarness:
    """Runs an input and records its crash, as `run` would."""

    def __init__(self, task, name):
        self.folder, self.name, self.binary = task.folder, name, task.folder.binary(name)

    def report(self, data, timeout=60):
        (self.folder.work / "input").write_bytes(data)
        environment = sanitizer_environment(leaks=True, symbolize=False)
        command = [self.binary, f"-timeout={timeout}", "input"]
        return run_bounded(command, cwd=self.folder.work, env=environment, seconds=120).text

    def crash(self, data, timeout=60):
        return record_crash(self.folder, self.name, self.binary, data, self.report(data, timeout))


@pytest.fixture
def judge():
    """`judge(task)`: takes its crashes through the loop's stages, and gives every finding by its id."""

    def run(task):
        if suspects := task.run("crash-triage", crashes=[]).suspects:
            replayed = task.run("re-run", crashes=task.run("re-build", crashes=suspects).crashes)
            task.run("crash-analysis", crashes=replayed.crashes)
        return {finding.id: finding for finding in publish_findings(task.context("report"))}

    return run


@pytest.fixture
def built_harness():
    return BuiltHarness


@pytest.fixture
def own_harness():
    """`own_harness(task, name, text)`: a harness such as a repository ships, ready to run."""

    def add(task, name, text):
        folder, source = task.folder, f"fuzz/harnesses/{name}.c"
        write_atomically(folder.root / source, text.encode())
        harness = Harness(
            name=name, shape="existing", language="c", source=source, targets=[], format=name, status="ready"
        )
        index = load_or_empty(folder.harness_index, HarnessIndex)
        index.harnesses = [*(other for other in index.harnesses if other.name != name), harness]
        save(folder.harness_index, index)
        linked = link_harness(folder, task.build, harness, folder.binary(name))
        assert linked.ok, linked.log
        return BuiltHarness(task, name)

    return add
