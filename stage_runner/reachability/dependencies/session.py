"""What both of an audit's `fetch` stages start from."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from stage_runner.context import StageContext
from stage_runner.contracts.audit import AuditFolder
from stage_runner.contracts.source import ORIGIN_FILE, SourceOrigin
from stage_runner.documents import load
from stage_runner.fetching.web import Web
from stage_runner.reachability.dependencies.declared import Declared
from stage_runner.reachability.dependencies.discovery import read_project
from stage_runner.reachability.dependencies.origins import chosen_indexes
from stage_runner.reachability.dependencies.releases import Releases
from stage_runner.reachability.dependencies.versions import EVERY_PYTHON, allows_python, parse_version


@contextmanager
def open_downloads(context: StageContext) -> Iterator[tuple[Declared, Releases]]:
    folder, source = AuditFolder(context.folder), context.folder.inputs / ORIGIN_FILE
    declared = read_project(context.folder.source, context.request.spec.dependency_files)
    allowed_hosts = load(source, SourceOrigin).private_hosts if source.exists() else None
    chosen = declared.chosen_indexes = chosen_indexes(declared, allowed_hosts or [])
    # One that only some packages name is asked for no other.
    general = [chosen[each.origin.address] for each in declared.indexes if each.origin.address in chosen]
    certificates = folder.certificates if folder.certificates.exists() else None
    with closing(Web(context.seconds_left, "index_unavailable", "", certificates)) as web:
        yield declared, Releases(folder, web, general)


def python_for(declared: Declared) -> str:
    """The project's .python-version, or else the nearest to Harrow's own that the project allows."""
    file = declared.root / ".python-version"
    if file.is_file() and not file.is_symlink():
        version = parse_version(file.read_text(errors="replace").partition("\n")[0])
        if version and version.major == 3 and len(version.release) > 1:
            return version.base_version
    allowed = [each for each in EVERY_PYTHON if allows_python(declared.requires_python, each)]
    return min(allowed or EVERY_PYTHON, key=lambda each: abs(int(each[2:]) - sys.version_info.minor))
