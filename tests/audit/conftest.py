import itertools
import json
import os
from textwrap import dedent

import pytest

from stage_runner.contracts.audit import (
    INDEXES_VARIABLE,
    OSV_VARIABLE,
    Advisory,
    AuditFolder,
    Dependency,
    Inventory,
)
from stage_runner.contracts.folder import TaskFolder
from stage_runner.documents import save
from stage_runner.fetching import web
from stage_runner.reachability.dependencies.layout import MANIFEST, Release
from stage_runner.reachability.judging import judge
from tests.support.audits import Index, Osv, advisory_zip
from tests.support.tasks import write_files


@pytest.fixture
def index(monkeypatch):
    """With an OSV beside it, so that nothing that a test runs can fall back on a public address."""
    for name in list(os.environ):
        if name.startswith("HARROW_"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(web, "FIRST_PAUSE_SECONDS", 0)
    with Index() as served, Osv() as served.osv:
        monkeypatch.setenv(INDEXES_VARIABLE, json.dumps([served.url]))
        monkeypatch.setenv("HARROW_PACKAGE_INDEX", served.url)
        monkeypatch.setenv(OSV_VARIABLE, served.osv.address)
        yield served


@pytest.fixture
def new_audit(new_task, index):
    """`new_audit(files, records)`: a task with those advisories in a zip. With none, it asks the loopback OSV."""

    def make(files, records=None, **spec):
        task = new_task(files, kind="audit", advisories=records and "all.zip", **spec)
        task.folder.inputs.mkdir()
        if records:
            advisory_zip(AuditFolder(task.folder).advisory_zip, records)
        return task

    return make


@pytest.fixture(scope="session")
def judged(tmp_path_factory):
    """`judged(project, library)`: the finding for one advisory in the package `lib`, with no index and no stages.

    Each is the text of one file, or a mapping of them. The fix turns every FLAW into FIXED, unless `fixed` is given.
    """
    base, numbers = tmp_path_factory.mktemp("judged"), itertools.count()

    def run(project, library, *, fixed=None, older=None, text="", others=None, seconds=60, overlay=None, **release):
        task = TaskFolder(base / str(next(numbers)))
        folder, library = AuditFolder(task), _files(library, "lib/__init__.py")
        write_files(task.source, _files(project, "app.py"))
        repaired = {name: code.replace("FLAW", "FIXED") for name, code in library.items()}
        versions = {"1": older or library, "2": library, "3": fixed or repaired}
        manifests = {"3": release | {"other_files": release.pop("fixed_files", {})}}
        releases = {
            ("lib", version): (_files(files, "lib/__init__.py"), manifests.get(version, release))
            for version, files in versions.items()
        }
        releases |= {(name, "1"): (_files(code, f"{name}.py"), {}) for name, code in (others or {}).items()}
        for (name, version), (files, manifest) in releases.items():
            write_files(folder.release(name, version), files)
            save(folder.release(name, version) / MANIFEST, Release(imports=[name], **manifest))
        dependencies = [Dependency(name=name, version="1", direct=True) for name in ("lib", *(others or ()))]
        save(folder.inventory, Inventory(dependencies=dependencies))
        advisory = Advisory(package="lib", version="1", id="TEST-1", details=text, fixed_in="3", compared=("2", "3"))
        (finding,) = judge(task, [advisory], overlay, seconds)
        return finding

    return run


def _files(given, name):
    return {path: dedent(text) for path, text in (given if isinstance(given, dict) else {name: given}).items()}
