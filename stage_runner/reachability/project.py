"""Which of the source's files are the project's own."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

INSTALLED = {"site-packages", "node_modules", "__pycache__", "__pypackages__", ".git", ".tox", ".nox", ".eggs"}
TESTS = re.compile(r"(^|/)(tests?/|conftest\.py$|tests\.py$|test_[^/]*\.py$|[^/]*_tests?\.py$)")


def project_files(root: Path, *, links: bool = False) -> Iterator[str]:
    """Relative names, without what is installed in the folder. A link counts only if it stays in the source."""
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not _is_installed(Path(parent, name)))
        for name in sorted(names):
            path = Path(parent, name)
            inside = not path.is_symlink() or links or Path(os.path.realpath(path)).is_relative_to(root.resolve())
            if inside and os.path.isfile(path) and name.isprintable():  # noqa: PTH113 - never raises
                yield str(path.relative_to(root))


def is_test(name: str) -> bool:
    return bool(TESTS.search(name))


def _is_installed(folder: Path) -> bool:
    # An environment with Python files at its top was made inside a folder of the project.
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return (
        folder.name in INSTALLED or (is_environment and not any(folder.glob("*.py"))) or not folder.name.isprintable()
    )
