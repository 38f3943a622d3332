"""What both of an audit's `fetch` stages start from."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

from stage_runner.context import StageContext
from stage_runner.contracts.audit import AuditFolder
from stage_runner.contracts.source import ORIGIN_FILE, SourceOrigin
from stage_runner.documents import load
from stage_runner.fetching.web import Web
from stage_runner.reachability.dependencies.declared import Declared
from stage_runner.reachability.dependencies.discovery import read_project
from stage_runner.reachability.dependencies.releases import Releases
from stage_runner.reachability.dependencies.versions import EVERY_PYTHON, allows_python, parse_version


@contextmanager
def open_downloads(context: StageContext) -> Iterator[tuple[Declared, Releases]]:
    folder = AuditFolder(context.folder)
    declared = read_project(context.folder.source, context.request.spec.dependency_files)
    certificates = folder.certificates if folder.certificates.exists() else None
    with closing(Web(context.seconds_left, "index_unavailable", "", certificates)) as web:
        yield declared, Releases(folder, web, _project_indexes(context, declared))


def _project_indexes(context: StageContext, declared: Declared) -> list[str]:
    """A project that came through the API does not choose which hosts the server talks to."""
    allowed, origin = None, context.folder.inputs / ORIGIN_FILE
    if origin.exists():
        allowed = load(origin, SourceOrigin).private_hosts
    usable = []
    for url in dict.fromkeys(declared.indexes):
        with suppress(ValueError):
            parts = urlsplit(url)
            host = parts.netloc.rpartition("@")[2]
            if parts.hostname in ("pypi.org", "pypi.python.org"):
                continue  # the user's configured index stands for it
            if (
                parts.scheme in ("http", "https")
                and "$" not in url
                and (allowed is None or {host, parts.hostname} & {*allowed})
            ):
                usable.append(url)
            else:
                declared.warnings.append(
                    f"The project's own index at {host or 'a path'} was not used. Set HARROW_PACKAGE_INDEX."
                )
    return usable


def python_for(declared: Declared) -> str:
    """The project's .python-version, or else the nearest to Harrow's own that the project allows."""
    file = declared.root / ".python-version"
    if file.is_file() and not file.is_symlink():
        version = parse_version(file.read_text(errors="replace").partition("\n")[0])
        if version and version.major == 3 and len(version.release) > 1:
            return version.base_version
    allowed = [each for each in EVERY_PYTHON if allows_python(declared.requires_python, each)]
    return min(allowed or EVERY_PYTHON, key=lambda each: abs(int(each[2:]) - sys.version_info.minor))
