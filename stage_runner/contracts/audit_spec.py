"""What a user asks of an `audit` task."""

from typing import Annotated

from pydantic import StringConstraints

from stage_runner.contracts.base import Line, Model

PythonVersion = Annotated[str, StringConstraints(pattern=r"^3\.\d{1,2}(\.\d{1,3})?$")]


class AuditSpec(Model):
    advisories: Line | None = None  # OSV's bulk zip, as a path or `upload:ID`. Without it, OSV's API is asked
    dependency_files: list[Line] = []  # relative to the source. Without them, they are looked for
    python_version: PythonVersion | None = None  # what unpinned requirements are resolved for
