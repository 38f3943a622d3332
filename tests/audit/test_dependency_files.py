"""Dependency files as people and tools write them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.contracts.base import ProblemError
from stage_runner.reachability.dependencies.discovery import read_project
from tests.support.tasks import write_files

PINS = {"big-bird": "1.2", "worm": "0.3"}
PACKAGES = "".join(f'[[package]]\nname = "{name}"\nversion = "{version}"\n' for name, version in PINS.items())
FORMATS = {
    "requirements.txt": "Big_Bird[wings] == 1.2 ; os_name != 'x' \\\n  --hash=sha256:ab\nworm==0.3  # food\n",
    "requirements/prod.txt": "--no-binary :all:\n-e .\nbig.bird===1.2\nhttps://files.invalid/worm-0.3-py3-none-any.whl\n",
    "pyproject.toml": '[project]\ndependencies = ["big-bird==1.2"]\n'
    '[dependency-groups]\ndev = ["worm==0.3", {include-group = "x"}]',
    "setup.cfg": "[options]\ninstall_requires =\n    big-bird==1.2\n    worm==0.3  # food\n",
    "setup.py": "raise SystemExit\nNEEDS = ['big-bird==1.2', 'worm==0.3']\nsetup(install_requires=NEEDS)",
    "Pipfile": '[packages]\nbig-bird = "==1.2"\n[dev-packages]\nworm = {version = "==0.3"}',
    "uv.lock": f'version = 1\n{PACKAGES}[[package]]\nname = "me"\nsource = {{editable = "."}}',
    "poetry.lock": f'{PACKAGES}[[package]]\nname = "me"\nversion = "1"\n[package.source]\ntype = "directory"',
    "pylock.toml": 'lock-version = "1.0"\n' + PACKAGES.replace("[[package]]", "[[packages]]"),
    "Pipfile.lock": json.dumps(
        {"_meta": {}, "default": {"big-bird": {"version": "==1.2"}}, "develop": {"worm": {"version": "==0.3"}}}
    ),
}


def read(root, files, *chosen):
    write_files(root, files)
    return read_project(root, list(chosen))


def pins(declared):
    return {wanted.name: wanted.pin for wanted in declared.wanted}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_every_format_is_read_however_it_was_saved(tmp_path, name, encoding, newline):
    assert pins(read(tmp_path, {name: FORMATS[name].replace("\n", newline).encode(encoding)})) == PINS


@settings(max_examples=50)
@given(
    data=st.data(),
    wanted=st.dictionaries(st.from_regex(r"[a-z]{2,5}(-[a-z]{2})?", fullmatch=True), st.sampled_from(["1", "2.0.1"])),
)
def test_layout_never_changes_what_a_requirements_file_says(tmp_path_factory, data, wanted):
    def one_of(*options):
        return data.draw(st.sampled_from(options))

    text = "".join(
        one_of("", "\n", "# no==1\n", "  # no \\\n", "--pre\n")
        + one_of(name, name.upper(), "  " + name.replace("-", "_"))
        + one_of("", "[a, b]")
        + one_of("==", " == ", "\t==", " \\\n ==")
        + version
        + one_of("", ";os_name!='x'", " --hash=sha256:0 \\\n\t--hash=sha256:1")
        + one_of("\n", " \r\n", " # why\n", "\r")
        for name, version in wanted.items()
    )
    assert pins(read(tmp_path_factory.mktemp("layout"), {"requirements.txt": text})) == wanted


def test_includes_are_relative_to_their_file_and_may_form_a_circle(tmp_path):
    files = {
        "deps/a.txt": "-r..\\b.txt\n-c limits.txt\nworm==0.3",
        "b.txt": "--requirement=deps/a.txt\n\nbig-bird==1.2",
    }
    declared = read(tmp_path, {**files, "deps/limits.txt": "moth<2"}, "deps/a.txt")
    assert pins(declared) == PINS
    assert [(each.file, each.line) for each in declared.wanted] == [("b.txt", 3), ("deps/a.txt", 3)]
    assert [each.name for each in declared.constraints] == ["moth"]


def test_pip_compiles_comments_tell_direct_from_transitive(tmp_path):
    text = "big-bird==1.2\n    # via -r requirements.in\nworm==0.3\n    # via\n    #   big-bird\n"
    assert [each.direct for each in read(tmp_path, {"requirements.txt": text}).wanted] == [True, False]


@pytest.mark.parametrize(
    ("constraint", "inside", "outside"),
    [
        ("^1.2", "1.9", "2.0"),
        ("^0.2.1", "0.2.9", "0.3"),
        ("~1.2.3", "1.2.9", "1.3"),
        (">=1 <2", "1.5", "2"),
        ("1.*", "1.5", "2"),
        ("1.x", "1.5", "2"),
    ],
)
def test_poetrys_constraints_mean_what_poetry_says(tmp_path, constraint, inside, outside):
    text = f'[tool.poetry.dependencies]\npython = "^3.9"\nworm = "{constraint}"'
    (wanted,) = read(tmp_path, {"pyproject.toml": text}).wanted
    assert (inside in wanted.requirement.specifier, outside in wanted.requirement.specifier) == (True, False)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"requirements.txt": "worm==0.3\nbig-bird=1.2"}, "requirements.txt, line 2, has 'big-bird=1.2'"),
        ({"requirements.txt": "-r gone.txt"}, "line 1, includes 'gone.txt', which does not exist"),
        ({"requirements.txt": "-r ../outside.txt"}, "outside the source"),
        ({"requirements.txt": "<<<<<<< HEAD"}, "line 1"),
        ({"uv.lock": "version = "}, "uv.lock is not valid TOML"),
        ({"uv.lock": "[[package]]\nversion = '1'"}, "uv.lock has an entry without 'name'"),
        ({"pyproject.toml": "project.dynamic = ['dependencies']"}, "No dependency could be read.*build back end"),
        ({"pyproject.toml": "", "environment.yml": "dependencies:\n- worm"}, "No dependency could be read.*conda"),
        ({"poetry.lock": ""}, "poetry.lock is empty"),
        ({"Pipfile.lock": "[1]"}, "Pipfile.lock does not have the structure"),
        ({"app.py": "", "docs/requirements.txt": "worm"}, "no Python dependency file"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(tmp_path, files, message):
    (tmp_path / "outside.txt").write_text("worm")
    with pytest.raises(ProblemError, match=message) as caught:
        read(tmp_path / "project", files)
    assert caught.value.problem.code.startswith("bad_")


def test_a_found_file_that_is_refused_can_be_left_out(tmp_path):
    files = {"constraints-solver/requirements.txt": "worm==0.3", "business_requirements.txt": "It must be fast."}
    with pytest.raises(ProblemError) as caught:
        read(tmp_path, files)
    assert "--file" in caught.value.problem.remedy
    (tmp_path / "business_requirements.txt").unlink()
    assert pins(read(tmp_path, {"requirements/constraints.txt": "moth==1"})) == {"worm": "0.3"}


@pytest.mark.parametrize(
    ("line", "pin"),
    [
        ("worm @ https://files.invalid/worm-0.3-py3-none-any.whl#sha256=ab", "0.3"),
        ("https://files.invalid/Worm-0.3%2Bcpu-cp311-cp311-linux_x86_64.whl?token=a/b", "0.3+cpu"),
        ("worm @ https://files.invalid/other-0.3.zip", None),
        ("git+https://${TOKEN}@git.invalid/team/worm.git@feature/faster", None),
        ("-e git+git@git.invalid:team/worm.git", None),
        ("-e worm[fat] @ git+ssh://git@git.invalid/team/other", None),
        ("https://git.invalid/team/worm/archive/refs/heads/main.zip", None),
    ],
)
def test_a_url_gives_its_package_and_a_version_only_if_it_names_one(tmp_path, line, pin):
    (wanted,) = read(tmp_path, {"requirements.txt": line}).wanted
    assert (wanted.name, wanted.pin, wanted.elsewhere) == ("worm", pin, pin is None)


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "BASE: list = ['big-bird==1.2']\nsetup(install_requires=BASE + (['worm==0.3'] if A else []))"},
        {"setup.py": "A = ['big-bird==1.2']\nif B:\n  A.append('worm==0.3')\nA = A + A\nsetup(install_requires=[*A])"},
        {"setup.py": "K = {'install_requires': '''\n  big-bird==1.2\n  # no\n  worm==0.3'''}\nsetup(**K)"},
        {"setup.py": "X = dict(a=['worm==0.3'])\nX['b:os_name==\"nt\"'] = ['big-bird==1.2']\nsetup(extras_require=X)"},
        {"setup.cfg": "[options]\ninstall_requires = big-bird==1.2; worm==0.3"},
        {
            "setup.cfg": "[options]\ninstall_requires = file: a.txt\n[options.extras_require]\nb = worm==0.3",
            "a.txt": "big-bird==1.2",
        },
        {"Pipfile": '[packages]\na = {path = "in/big_bird-1.2.tar.gz"}\nb = {file = "https://a.invalid/worm-0.3.zip"}'},
        {"requirements/a.txt": "big-bird==v1.2 -f wheels\n--index own\nworm==0.3", "requirements/README.txt": "Do it"},
        {"pyproject.toml": "[tool.flit.metadata]\nrequires = ['worm==0.3']\nrequires-extra.a = ['big-bird==1.2']"},
        {
            "pyproject.toml": "tool.hatch.metadata.hooks.requirements_txt.files = ['a.txt']",
            "a.txt": "big-bird==1.2\nworm==0.3",
        },
        {"pdm.lock": PACKAGES + 'path = "in/worm-0.3-py3-none-any.whl"'},
    ],
)
def test_requirements_are_found_however_a_file_puts_them_together(tmp_path, files):
    declared = read(tmp_path, files)
    assert (pins(declared), declared.warnings) == (PINS, [])


@pytest.mark.parametrize(
    "text",
    [
        "setup(install_requires=open('a').readlines())",
        "setup(install_requires=['worm>=' + LEAST])",
        "print 'old'\nsetup(install_requires=['worm'])",
    ],
)
def test_requirements_that_a_setup_py_does_not_show_never_pass_in_silence(tmp_path, text):
    with pytest.raises(ProblemError, match="No dependency could be read"):
        read(tmp_path, {"setup.py": text})
    declared = read(tmp_path, {"requirements.txt": "moth==1"})
    assert pins(declared) == {"moth": "1"}
    assert "not read" in declared.warnings[0]


def test_a_package_with_a_source_of_its_own_is_not_taken_from_the_index(tmp_path):
    text = """
        project.dependencies = ["Big_Bird", "worm", "nest"]
        [tool.uv.sources]
        big-bird = {git = "https://git.invalid/bird"}
        nest = {path = "../nest"}
        worm = {index = "inhouse"}
    """
    declared = read(tmp_path, {"pyproject.toml": text})
    assert {each.name: each.elsewhere for each in declared.wanted} == {"big-bird": True, "worm": False, "nest": True}


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "-e FOLDER[extra]"},
        {"uv.lock": "[[package]]\nname = 'nest'\nsource.editable = 'FOLDER'"},
        {"poetry.lock": "[[package]]\nname = 'nest'\nsource = {type = 'directory', url = 'FOLDER'}"},
        {"pylock.toml": "[[packages]]\nname = 'nest'\ndirectory.path = 'FOLDER'"},
        {"Pipfile.lock": '{"default": {"nest": {"path": "FOLDER"}}}'},
    ],
)
@pytest.mark.parametrize(("folder", "expected"), [("./libs/nest", []), ("../nest", [("nest", True)])])
def test_a_folder_outside_the_source_is_a_dependency_that_cannot_be_read(tmp_path, files, folder, expected):
    declared = read(tmp_path, {name: text.replace("FOLDER", folder) for name, text in files.items()})
    assert [(each.name, each.elsewhere) for each in declared.wanted] == expected
