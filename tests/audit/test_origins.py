"""A private package and its public namesake, and whom a project's files can make Harrow ask."""

import base64
import hashlib
import json

import pytest

from stage_runner.contracts.audit import INDEXES_VARIABLE, AuditFolder, Inventory
from stage_runner.contracts.source import ORIGIN_FILE, SourceBudget, SourceOrigin
from stage_runner.documents import load, save
from tests.support.audits import Index

WHEEL = "worm-1-py3-none-any.whl"
UV_INDEX = '[[tool.uv.index]]\nname = "own"\nurl = "URL"\n'
PIPENV_SOURCES = [{"name": "own", "url": "URL"}]
WITH_HASHES = {
    "uv": {
        "uv.lock": '[[package]]\nname = "worm"\nversion = "1"\nsource = {registry = "URL"}\n'
        'wheels = [{hash = "sha256:HASH"}]',
        "pyproject.toml": 'project.dependencies = ["worm==1"]',
    },
    "poetry": {
        "poetry.lock": '[[package]]\nname = "worm"\nversion = "1"\nfiles = [{hash = "sha256:HASH"}]\n'
        'source = {type = "legacy", url = "URL"}'
    },
    "pdm": {
        "pdm.lock": '[[package]]\nname = "worm"\nversion = "1"\nfiles = [{hash = "sha256:HASH"}]',
        "pyproject.toml": '[[tool.pdm.source]]\nname = "own"\nurl = "URL"',
    },
    "pylock": {
        "pylock.toml": '[[packages]]\nname = "worm"\nversion = "1"\nindex = "URL"\n'
        'wheels = [{hashes = {sha256 = "HASH"}}]'
    },
    "pipenv": {
        "Pipfile.lock": json.dumps(
            {"_meta": {"sources": PIPENV_SOURCES}, "default": {"worm": {"version": "==1", "hashes": ["sha256:HASH"]}}}
        )
    },
    "pip": {"requirements.txt": "--index-url URL/\nworm==1 \\\n  --hash=sha256:HASH"},
}
FOR_ONE_PACKAGE = {
    "uv source": {
        "pyproject.toml": 'project.dependencies = ["worm"]\ntool.uv.sources.worm = {index = "own"}\n'
        f"{UV_INDEX}explicit = true"
    },
    "poetry source": {
        "pyproject.toml": '[tool.poetry]\ndependencies.worm = {version = "*", source = "own"}\n'
        'source = [{name = "own", url = "URL", priority = "explicit"}]'
    },
    "pipenv index": {"Pipfile": 'source = [{name = "own", url = "URL"}]\npackages.worm = {index = "own"}'},
}
FOR_ALL_PACKAGES = {
    "pip index": {"requirements.txt": "-i URL\nworm"},
    "uv index": {"pyproject.toml": f'project.dependencies = ["worm"]\n{UV_INDEX}'},
}
PROJECTS = WITH_HASHES | FOR_ONE_PACKAGE | FOR_ALL_PACKAGES


@pytest.fixture
def own(index):
    """The project's index. The user's has namesakes, one of them newer."""
    for version in "19":
        index.publish("worm", version, {"public.py": ""})
    with Index() as served:
        served.publish("worm", "1", {"private.py": ""})
        yield served


@pytest.fixture
def audit(new_audit, own):
    """`audit(files)`: the one dependency, and the warnings."""

    def run(files, hashed=own, allowed_hosts=None):
        digest = hashlib.sha256(hashed.files[WHEEL]).hexdigest()
        task = new_audit(
            {
                name: text.replace("URL", own.url).replace("HASH", digest) if isinstance(text, str) else text
                for name, text in files.items()
            }
        )
        budget = SourceBudget(max_bytes=1, max_files=1)
        save(task.folder.inputs / ORIGIN_FILE, SourceOrigin(form="folder", private_hosts=allowed_hosts, budget=budget))
        task.run("dependencies")
        inventory = load(AuditFolder(task.folder).inventory, Inventory)
        (dependency,) = inventory.dependencies
        return dependency, " ".join(inventory.warnings)

    return run


@pytest.mark.parametrize("form", PROJECTS)
def test_an_index_that_the_user_has_too_supplies_its_package_with_the_users_login(audit, own, index, monkeypatch, form):
    own.authorization = "Basic " + base64.b64encode(b"me:hunter2").decode()
    monkeypatch.setenv(INDEXES_VARIABLE, json.dumps([index.url, own.url.replace("://", "://me:hunter2@")]))
    worm, warnings = audit(PROJECTS[form])
    assert (worm.version, worm.imports, warnings) == ("1", ["private"], "")


@pytest.mark.parametrize("form", WITH_HASHES | FOR_ONE_PACKAGE)
def test_any_other_index_is_not_asked_and_its_package_is_not_taken_for_the_public_one(audit, own, form):
    worm, warnings = audit(PROJECTS[form])
    assert (worm.imports, own.requests) == ([], [])
    assert own.address.removeprefix("http://") in worm.unavailable and "HARROW_PACKAGE_INDEX" in warnings


@pytest.mark.parametrize("form", WITH_HASHES)
def test_a_mirrors_package_is_known_by_its_hash(audit, own, index, form):
    worm, warnings = audit(PROJECTS[form], hashed=index)
    assert (worm.imports, warnings, own.requests) == (["public"], "", [])


@pytest.mark.parametrize("form", FOR_ALL_PACKAGES)
def test_where_nothing_tells_a_mirror_from_a_private_index_the_audit_says_what_it_took(audit, own, form):
    worm, warnings = audit(PROJECTS[form])
    assert (worm.imports, own.requests) == (["public"], [])
    assert "was not asked" in warnings


def test_a_server_asks_an_index_on_a_host_that_its_operator_allows(audit, own):
    assert audit(PROJECTS["uv"], allowed_hosts=["another.invalid"])[0].imports == own.requests == []
    assert audit(PROJECTS["uv"], allowed_hosts=["127.0.0.1"])[0].imports == ["private"]


@pytest.mark.parametrize(("status", "imports"), [(503, []), (401, []), (403, ["public"])])
def test_a_namesake_does_not_stand_in_for_an_index_that_fails(audit, own, index, monkeypatch, status, imports):
    own.failures = [status] * 9
    monkeypatch.setenv(INDEXES_VARIABLE, json.dumps([own.url, index.url]))
    assert audit({"requirements.txt": "worm==1"})[0].imports == imports


def test_an_archive_is_read_where_the_project_holds_it_and_otherwise_known_only_by_its_hash(audit, own, index):
    held = {"requirements.txt": f"./wheels/{WHEEL}", f"wheels/{WHEEL}": own.files[WHEEL]}
    assert audit(held)[0].imports == ["private"]
    linked = {"requirements.txt": f"worm @ {own.address}/files/{WHEEL}#sha256=HASH"}
    assert "an archive at" in audit(linked)[0].unavailable
    assert (audit(linked, hashed=index)[0].imports, own.requests) == (["public"], [])
