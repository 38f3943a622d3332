"""The `dependencies` stage, against an index on loopback."""

import base64
import json
import shutil

import pytest

from stage_runner.contracts.audit import INDEXES_VARIABLE, AuditFolder, Inventory
from stage_runner.contracts.base import ProblemError
from stage_runner.documents import load
from stage_runner.reachability.dependencies.layout import MANIFEST, Release


def inventory(task):
    task.run("dependencies")
    return load(AuditFolder(task.folder).inventory, Inventory)


def resolved(task):
    return {each.name: each for each in inventory(task).dependencies}


@pytest.mark.parametrize("html", [False, True])
def test_transitive_dependencies_follow_extras_markers_and_limits(new_audit, index, html):
    index.html = html
    needs = ["worm<2", "wing; extra == 'fly'", "fin; extra == 'swim'", "fossil; python_version < '3'"]
    index.publish("Big-Bird", "1.0", {"feathers/__init__.py": ""}, needs)
    for name, version in [("worm", "1.0"), ("worm", "1.5"), ("worm", "1.6"), ("worm", "2.0"), ("wing", "1")]:
        index.publish(name, version, {f"{name}.py": ""})
    files = {"requirements.txt": "big_bird[fly]==1\n-c limits.txt", "limits.txt": "worm!=1.6\nunused==1"}
    found = resolved(new_audit(files))
    assert {name: each.version for name, each in found.items()} == {"big-bird": "1", "wing": "1", "worm": "1.5"}
    assert (found["big-bird"].imports, found["big-bird"].direct, found["big-bird"].assumed) == (
        ["feathers"],
        True,
        None,
    )
    assert (found["worm"].direct, found["worm"].required_by) == (False, ["big-bird"])
    assert found["worm"].assumed.startswith("the newest release that meets !=1.6,<2 for Python")


def test_an_unpinned_one_gets_what_pip_would_install(new_audit, index):
    for version, listing in [("1", {}), ("2", {"requires_python": ">=3.13"}), ("3", {"yanked": True}), ("4rc1", {})]:
        index.publish("worm", version, {"worm.py": ""}, **listing)
    assert resolved(new_audit({"requirements.txt": "worm"}, python_version="3.9"))["worm"].version == "1"
    assert resolved(new_audit({"requirements.txt": "worm", ".python-version": "3.13\n"}))["worm"].version == "2"


def test_a_pin_for_another_platform_is_audited_and_one_for_python_2_is_not(new_audit, index):
    text = "window==1; sys_platform == 'win32'\nfossil==1; python_version < '3'"
    assert set(resolved(new_audit({"requirements.txt": text}))) == {"window"}


def test_a_lock_file_is_the_whole_truth(new_audit, index):
    for version in "12":
        index.publish("bird", version, {"bird.py": ""}, ["worm"])
    files = {
        "pyproject.toml": "[project]\ndependencies = ['bird']",
        "uv.lock": "[[package]]\nname = 'bird'\nversion = '1'",
    }
    assert [(each.version, each.direct, each.assumed) for each in resolved(new_audit(files)).values()] == [
        ("1", True, None)
    ]


def test_a_source_archive_is_read_and_never_run(new_audit, index, tmp_path):
    setup = f"open({str(tmp_path / 'ran')!r}, 'w')\nsetup(install_requires=['worm'])"
    index.publish("bird", "1", {"setup.py": setup, "src/tweet/__init__.py": "", "tests/test_it.py": ""}, source=True)
    index.publish("worm", "1", {"worm.py": ""})
    found = resolved(new_audit({"requirements.txt": "bird==1"}))
    assert (found["bird"].imports, found["worm"].required_by) == (["tweet"], ["bird"])
    assert not (tmp_path / "ran").exists()


def test_a_releases_manifest_names_the_filters_that_its_templates_use(new_audit, index):
    files = {"bird/page.html": "a|b {{ song|urlize }}{% filter upper %}", "bird/__init__.py": "'{{ a|lower }}'"}
    index.publish("bird", "1", files)
    (task := new_audit({"requirements.txt": "bird==1"})).run("dependencies")
    manifest = load(AuditFolder(task.folder).release("bird", "1") / MANIFEST, Release)
    assert manifest.template_filters == ["upper", "urlize"]


def test_what_cannot_be_had_is_said(new_audit, index):
    index.publish("bird", "1", {"bird.py": ""})
    index.files["bird-1-py3-none-any.whl"] += b"tampered"
    index.publish("worm", "1", {"../../outside.py": ""})
    text = "bird==1\nworm==1\nprivate\ngit+https://git.invalid/team/moth.git@main"
    warnings = " ".join(inventory(new_audit({"requirements.txt": text})).warnings)
    for expected in ("does not have the hash", "unsafe to unpack", "private was not audited", "moth was not audited"):
        assert expected in warnings


def test_an_index_that_fails_is_an_error_where_a_version_depends_on_it(new_audit, index):
    index.failures = [503] * 20
    with pytest.raises(ProblemError, match=r"worm is not pinned.*503"):
        new_audit({"requirements.txt": "worm"}).run("dependencies")


def test_an_index_gets_its_password_and_no_file_does(new_audit, index, monkeypatch, caplog):
    caplog.set_level("INFO")  # as in a stage's log
    index.authorization = "Basic " + base64.b64encode(b"me:hunter2").decode()
    index.publish("worm", "1", {"worm.py": ""})
    monkeypatch.setenv(INDEXES_VARIABLE, json.dumps([index.url.replace("://", "://me:hunter2@")]))
    task = new_audit({"requirements.txt": "worm"})
    assert resolved(task)["worm"].imports == ["worm"]
    assert not any(b"hunter2" in path.read_bytes() for path in task.folder.root.rglob("*") if path.is_file())
    assert "hunter2" not in caplog.text


def test_an_earlier_tasks_downloads_are_not_fetched_again(new_audit, index):
    index.publish("worm", "1", {"worm.py": ""})
    first, second = new_audit({"requirements.txt": "worm"}), new_audit({"requirements.txt": "worm"})
    before = resolved(first)
    shutil.copytree(first.folder.cache, second.folder.earlier / "cache")
    index.requests.clear()
    assert resolved(second) == resolved(second) == before
    assert not index.requests


def test_a_pin_that_does_not_meet_what_another_file_asks_for_is_warned_of(new_audit, index):
    index.publish("worm", "1", {"worm.py": ""})
    files = {"pyproject.toml": "project.dependencies = ['worm>=2']", "requirements.txt": "worm==1"}
    assert inventory(new_audit(files)).warnings == ["pyproject.toml asks for worm>=2, but 1 is pinned and was audited."]


def test_what_an_extra_brings_in_is_traced_to_the_package_that_has_the_extra(new_audit, index):
    index.publish("bird", "1", {"bird.py": ""}, ["wing; extra == 'fly'"])
    index.publish("wing", "1", {"wing.py": ""})
    lock = "".join(f"[[package]]\nname = '{name}'\nversion = '1'\n" for name in ("bird", "wing"))
    assert resolved(new_audit({"uv.lock": lock}))["wing"].required_by == ["bird"]


def test_a_source_archives_extras_are_followed_only_if_asked_for(new_audit, index):
    index.publish("bird", "1", {"setup.py": "setup(extras_require={'a': ['wing'], 'b': ['fin']})"}, source=True)
    assert set(resolved(new_audit({"requirements.txt": "bird[a]==1"}))) == {"bird", "wing"}


def test_an_archive_that_the_index_says_is_too_large_is_not_downloaded(new_audit, index):
    index.publish("whale", "1", {"whale.py": ""}, size=1 << 30)
    index.publish("bird", "1", {"large.py": ""}, size=1 << 30)
    index.publish("bird", "1", {"small.py": ""}, source=True)
    found = resolved(new_audit({"requirements.txt": "whale\nbird"}))
    assert (found["whale"].unavailable, found["bird"].imports) == ("its archive is larger than 300 MB", ["small"])
    assert not any(path.endswith(".whl") for path in index.requests)


@pytest.mark.parametrize(
    "files",
    [
        {"Pipfile": "packages.worm = '*'\nrequires.python_version = '3.8'"},
        {"pyproject.toml": "tool.poetry.dependencies = {worm = '*', python = '~3.8'}"},
    ],
)
def test_pipenv_and_poetry_say_which_python_a_project_has(new_audit, files):
    assert inventory(new_audit(files)).python_version == "3.8"


def test_a_release_needs_a_package_even_if_its_limit_is_no_longer_valid(new_audit, index):
    index.publish("bird", "1", {"bird.py": ""}, ["worm (>dev)", "wing>=1.0.*; extra == 'fly'"])
    index.publish("worm", "1", {"worm.py": ""})
    assert set(resolved(new_audit({"requirements.txt": "bird==1"}))) == {"bird", "worm"}


def test_what_nothing_else_in_a_lock_needs_is_the_projects_own_choice(new_audit, index):
    index.publish("bird", "1", {"bird.py": ""}, ["worm"])
    index.publish("worm", "1", {"worm.py": ""})
    found = resolved(new_audit({"requirements.txt": "bird==1\n  # via shop\nworm==1\n  # via bird"}))
    assert (found["bird"].direct, found["worm"].direct) == (True, False)
