"""Finding and reading a project's dependency files."""

import re
from collections.abc import Callable
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.reachability.dependencies import locks, manifests, setup_files
from stage_runner.reachability.dependencies.declared import Declared, DependencyFile, bad_file
from stage_runner.reachability.dependencies.requirements import read_requirements
from stage_runner.reachability.project import project_files

READERS: dict[str, Callable[[DependencyFile], None]] = {
    r"uv\.lock": locks.read_uv_lock,
    r"(poetry|pdm)\.lock": locks.read_poetry_lock,
    r"pipfile\.lock": locks.read_pipfile_lock,
    r"pylock(\.[^.]+)?\.toml": locks.read_pylock,
    r"pyproject\.toml": manifests.read_pyproject,
    r"pipfile": manifests.read_pipfile,
    r"environment\.ya?ml": manifests.note_conda_environment,
    r"setup\.cfg": setup_files.read_setup_cfg,
    r"setup\.py": setup_files.read_setup_py,
}
REQUIREMENTS = re.compile(
    r"(?!.*(constraints|readme)[^/]*$)(.*/)?"
    r"([^/]*requirements[^/]*\.(txt|in|lock|pip)|(requirements|reqs)/.+\.(txt|in)|(requirement|reqs)\.txt)"
)
NOT_THE_PROJECTS = re.compile(r"(^|/)(docs?|examples?|samples?|fixtures?|testdata|tests?/[^/]+|_?vendor|third.party)/")


def read_project(root: Path, chosen: list[str]) -> Declared:
    declared = Declared(root)
    for name in chosen or _find(root):
        try:
            read_file(declared, root / name)
        except ProblemError as failure:
            if chosen:
                raise
            problem, remedy = failure.problem, "To leave a file out, name the others with --file."
            raise ProblemError(problem.code, problem.message, f"{problem.remedy} {remedy}".strip()) from None
    if not declared.files:
        remedy = "Give the folder with requirements.txt, pyproject.toml or a lock file, or name one with --file."
        raise ProblemError("bad_source", "The source has no Python dependency file.", remedy)
    if declared.warnings and not declared.wanted:  # which would pass for a clean result
        remedy = "Save the output of `pip freeze` as requirements.txt."
        raise ProblemError("bad_dependency_file", f"No dependency could be read. {declared.warnings[0]}", remedy)
    return declared


def read_file(declared: Declared, path: Path) -> None:
    if reader := _reader(path.name):
        file = declared.open(path)
        try:
            reader(file)
        except KeyError as key:
            raise bad_file(file.name, f"has an entry without {key}", "Write it anew with its tool.") from None
        except (AttributeError, TypeError) as failure:
            raise bad_file(file.name, f"does not have the structure of such a file ({failure})") from None
    else:
        read_requirements(declared, path)


def _reader(name: str) -> Callable[[DependencyFile], None] | None:
    return next((reader for pattern, reader in READERS.items() if re.fullmatch(pattern, name.lower())), None)


def _find(root: Path) -> list[str]:
    names = [
        name
        for name in project_files(root, links=True)
        if _reader(name.rpartition("/")[2]) or REQUIREMENTS.fullmatch(name.lower())
        if not NOT_THE_PROJECTS.search(name.lower())
    ]
    return sorted(names, key=lambda name: (name.count("/"), name))
