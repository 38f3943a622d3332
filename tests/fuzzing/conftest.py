"""A built library of awkward targets, with a hand-written harness for each."""

import shutil
from pathlib import Path

import pytest

from stage_runner.contracts.crashes import Sample
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.documents import load, save
from stage_runner.fuzzing.linking import link_fuzzer
from stage_runner.seeds.corpus import add_inputs
from tests.support.tasks import Task

LIBRARY = Path(__file__).with_name("library")
HARNESS = """#include "traps.h"
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { %s(data, size); return 0; }
"""


class FuzzTask(Task):
    def __init__(self, root, linked):
        super().__init__(root)
        self._linked = linked

    def add(self, function, seeds=(), **fields):
        linked = self._linked
        fields = {"format": function, "source": f"fuzz/harnesses/{function}.c", "status": "ready"} | fields
        harness = Harness(name=function, shape="existing", language="c", targets=[function], **fields)
        for task in (self, linked):
            task.folder.harnesses.mkdir(parents=True, exist_ok=True)
            (task.folder.root / harness.source).write_text(HARNESS % function)
        if not linked.folder.binary(function).exists():
            outcome = link_fuzzer(linked.folder, linked.build, harness)
            assert outcome.ok, outcome.log
        self.folder.binary(function).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(linked.folder.binary(function), self.folder.binary(function).with_suffix(".new"))
        self.folder.binary(function).with_suffix(".new").replace(self.folder.binary(function))
        add_inputs(self.folder.corpus(function), seeds)
        known = load(self.folder.harness_index, HarnessIndex).harnesses if self.folder.harness_index.exists() else []
        others = [other for other in known if other.name != function]
        save(self.folder.harness_index, HarnessIndex(harnesses=[*others, harness]))

    def fuzz(self, cpu_seconds, cores=1, wall_seconds=300, **params):
        return self.run("run", cores=cores, round=1, wall_seconds=wall_seconds, cpu_seconds=cpu_seconds, **params)

    def corpus(self, harness):
        return {path.read_bytes() for path in self.folder.corpus(harness).iterdir()}

    def crash_types(self):
        return {load(path, Sample).trace.crash_type for path in self.folder.crashes.glob("*/samples/*/sample.json")}


@pytest.fixture(scope="session")
def linked(prepared_task, tmp_path_factory):
    """Each harness is linked here once, and copied to the tests that use it."""
    root = tmp_path_factory.mktemp("linked") / "task"
    return Task(shutil.copytree(prepared_task(LIBRARY, "analysis").folder.root, root, symlinks=True))


@pytest.fixture
def task(built_task, linked):
    return FuzzTask(built_task(LIBRARY).folder.root, linked)
