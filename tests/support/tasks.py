"""A task's folder outside the control plane, whose stages run in the test's own process."""

import shutil
from collections import Counter
from pathlib import Path

from stage_runner.__main__ import run_stage
from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.stage import StageRequest
from stage_runner.contracts.task import TaskSpec
from stage_runner.documents import load, save

REPOSITORY = Path(__file__).parents[2]
LIBRARIES = REPOSITORY / "tests" / "libraries"


class Task:
    def __init__(self, root, **spec):
        self.folder = TaskFolder(Path(root))
        self.spec = TaskSpec(code_url=str(self.folder.source), **spec)
        self._attempts = Counter()

    @classmethod
    def from_source(cls, root, source, **spec):
        """`source` is a folder, the name of one in tests/libraries, or a mapping of paths to their text or bytes."""
        task = cls(root, **spec)
        if isinstance(source, dict):
            write_files(task.folder.source, source)
        else:
            shutil.copytree(LIBRARIES / source, task.folder.source, symlinks=True)
        return task

    @property
    def build(self):
        return load(self.folder.build_strategy, LibraryBuild)

    def context(self, stage="analysis", *, seconds=500, cores=2, **params):
        """What the next attempt at `stage` would be given."""
        self._attempts[stage] += 1
        request = StageRequest(
            stage=stage,
            attempt=self._attempts[stage],
            params=STAGES[stage].params(**params).model_dump(mode="json") if params else {},
            seconds=seconds,
            task_id="test",
            spec=self.spec,
            cores=cores,
        )
        return StageContext(self.folder, request)

    def run(self, stage, **arguments):
        """Run a stage through its request and result files. Gives its output model, or raises its problem."""
        request = self.context(stage, **arguments).request
        path = self.folder.stage(request) / "request.json"
        save(path, request)
        result = run_stage(path)
        if result.error:
            raise ProblemError(result.error.code, result.error.message, result.error.remedy)
        return STAGES[stage].output.model_validate(result.output)


def write_files(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)
