"""The manual names every command, option, setting and route that exists, and none that does not."""

import re
from pathlib import Path

import pytest
import typer

from control_plane.api.app import create_routes
from control_plane.api.settings import ApiSettings
from control_plane.cli.main import app
from control_plane.executors.kubernetes.settings import KubernetesSettings
from control_plane.settings import RuntimeSettings, Settings
from stage_runner.project_file import ProjectFile
from tests.support.tasks import REPOSITORY

PAGES = {
    path.relative_to(REPOSITORY).as_posix(): path.read_text()
    for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
}
MANUAL = "\n".join(PAGES.values())
OPTION = r"(?<![\w-])--[a-z][a-z-]*"
# Besides docs/cli.md, where a command's options may stand.
OWN_PAGES = {
    "ask": "agent",
    "audit": "audit agent",
    "ci": "adopting",
    "export": "adopting",
    "harness": "functions",
    "livepatch": "livepatch",
    "mcp": "mcp",
    "serve": "api",
    "tune": "tuning",
}


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield (
            prefix + name,
            {word for each in command.params for word in each.secondary_opts or each.opts if word.startswith("--")},
        )
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")


def code_in(text):
    """Spans between backticks, and indented lines."""
    return re.findall(r"`([^`\n]+)`", text) + re.findall(r"^ {4,}(\S.*)", text.replace("\\\n", " "), re.M)


def tracked_text(*folders):
    files = (path for folder in folders for path in (REPOSITORY / folder).rglob("*.py"))
    return "\n".join(path.read_text() for path in files)


COMMANDS = dict(commands())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_options_are_documented(name):
    text = "".join(PAGES[f"docs/{page}.md"] for page in ["cli", *OWN_PAGES.get(name, "").split()])
    assert f"harrow {name}" in text
    assert COMMANDS[name] - set(re.findall(OPTION, text)) == set()


def test_every_command_line_has_a_real_command_and_its_own_options():
    lines = [line.partition("harrow ")[2] for line in code_in(MANUAL) if re.match(r"(\.venv/bin/)?harrow [a-z]", line)]
    assert lines
    for line in lines:
        words = line.split()
        options = COMMANDS.get(" ".join(words[:2]), COMMANDS[words[0]])
        assert set(re.findall(OPTION, line.partition("#")[0])) <= options, line


def test_an_option_that_is_named_alone_belongs_to_a_command_or_a_script():
    scripts = tracked_text("benchmarks", "skills/backends", "stage_runner") + (REPOSITORY / "scripts/setup").read_text()
    known = set(re.findall(OPTION, scripts)).union(*COMMANDS.values(), ["--help", "--version"])
    assert set(re.findall(f"`({OPTION})", MANUAL)) - known == set()


def test_the_settings_are_those_that_are_documented():
    cluster_table = PAGES["docs/deploying.md"].partition("| `HARROW_K8S_` |")[2].partition("\n\n")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]+)\|", cluster_table, re.M))
    documented = set(re.findall(r"HARROW_\w*[A-Z]\b", MANUAL))
    documented |= {f"HARROW_K8S_{name}" for name in re.findall(r"`(\w+)`", first_cells)}
    kinds = (Settings, ApiSettings, KubernetesSettings)
    settings = {kind.model_config["env_prefix"] + name.upper() for kind in kinds for name in kind.model_fields}
    assert settings - documented == set()
    read_directly = (
        tracked_text("control_plane", "stage_runner") + (REPOSITORY / "frontend-next/hatch_hook.py").read_text()
    )
    assert documented - settings - set(re.findall(r'"(HARROW_\w+)"', read_directly)) == set()


@pytest.mark.parametrize(("model", "page"), [(RuntimeSettings, "api"), (ProjectFile, "adopting")])
def test_every_field_is_documented(model, page):
    assert set(model.model_fields) - set(re.findall(r"\w+", PAGES[f"docs/{page}.md"])) == set()


def test_the_routes_are_those_that_are_documented():
    def unnamed(path):
        return re.sub(r"\{\w+\}", "{}", path)

    described = create_routes().openapi()["paths"]
    served = {(method.upper(), unnamed(path)) for path, methods in described.items() for method in methods}
    documented = set()
    for cell in re.findall(r"^\| (`[A-Z]+[ `][^|]+)\|", PAGES["docs/api.md"], re.M):
        methods, (first, *others) = re.findall(r"`([A-Z]+)", cell), re.findall(r"/[^`?]+", unnamed(cell))
        # `/resume` after `/task/{id}/stop` replaces the last part of the path, or else is added to it.
        for choices in [[first], *([each, first.rpartition("/")[0] + each, first + each] for each in others)]:
            path = next((each for each in choices if (methods[0], each) in served), choices[0])
            documented |= {(method, path) for method in methods}
    assert documented == served | {("POST", "/api/mcp")}  # MCP describes itself


@pytest.mark.parametrize("page", PAGES)
def test_links_files_and_make_targets_exist(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", PAGES[page]):
        file, _, anchor = link.partition("#")
        target = (REPOSITORY / page).parent / (file or Path(page).name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], link
    code = "\n".join(code_in(PAGES[page]))
    tops = "benchmarks|control_plane|deploy|examples|frontend-next|scripts|skills|stage_runner|tests|workflow|\\.ci"
    for path in re.findall(rf"(?<![\w/\"])(?:{tops})/[\w./-]+", code):
        assert (REPOSITORY / path).exists(), path
    for module in re.findall(r"python -m ([\w.]+)", code):
        assert list(REPOSITORY.glob(module.replace(".", "/") + "*")), module
    for target in re.findall(r"\bmake (demo|lint|setup|test[\w-]*)", code):
        assert f"\n{target}:" in (REPOSITORY / "Makefile").read_text()


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - set(re.findall(r"\((docs/[\w-]+\.md)", PAGES["README.md"])) == {"README.md"}
