"""A small project that uses `inkwell`, whose `expand` is vulnerable, and claims about it."""

from textwrap import dedent

from stage_runner.contracts.audit import (
    Advisory,
    AdvisoryData,
    AuditFolder,
    AuditResult,
    Dependency,
    Inventory,
    Matches,
)
from stage_runner.documents import load, save
from stage_runner.reachability.dependencies.layout import MANIFEST, Release
from tests.support.tasks import write_files

ADVISORY = "TEST-2031-1"
INSTALLED = "work/packages/inkwell-1.0/inkwell/__init__.py"
FIXED = "work/packages/inkwell-1.1/inkwell/__init__.py"

INKWELL = """\
def plain(text):
    return text


def bold(text):
    return text.upper()


def fancy(text):
    return expand(text)


def expand(text):
    return text.format_map(Everything())


class Everything(dict):
    pass
"""
PATCHED = INKWELL.replace("text.format_map(Everything())", "text.replace('{', '{{')")

# The style comes from a settings file.
CONFIGURED = {
    "app.py": """\
        import configparser
        import inkwell


        def render(text):
            settings = configparser.ConfigParser()
            settings.read("settings.ini")
            # Never use inkwell.expand(text) here.
            style = settings["look"]["style"]
            return getattr(inkwell, style)(text)
        """,
    "settings.ini": "[look]\nstyle = fancy\n# style = expand\n",
    "README.md": "Set style = expand for templates.\n",
}

# The style is the caller's, from an allow-list.
GUARDED = {
    "app.py": """\
        import inkwell

        STYLES = ("plain", "bold")


        def render(text, style):
            if style not in STYLES:
                raise ValueError(style)
            return getattr(inkwell, style)(text)
        """
}
LOOKUP = "getattr(inkwell, style)(text)"


def edited(project, old, new):
    assert old in project["app.py"]
    return project | {"app.py": project["app.py"].replace(old, new)}


def audited(new_task, project, advisories=(ADVISORY,), **spec):
    """A task as the analysis leaves it."""
    task = new_task({name: dedent(text) for name, text in project.items()}, **{"model": "scripted"} | spec)
    folder = AuditFolder(task.folder)
    for version, text in {"1.0": INKWELL, "1.1": PATCHED}.items():
        write_files(folder.release("inkwell", version), {"inkwell/__init__.py": text})
        save(folder.release("inkwell", version) / MANIFEST, Release(imports=["inkwell"]))
    save(folder.inventory, Inventory(dependencies=[Dependency(name="inkwell", version="1.0", direct=True)]))
    facts = {"package": "inkwell", "version": "1.0", "fixed_in": "1.1", "compared": ("1.0", "1.1")}
    matches = [Advisory(id=name, summary="The `expand` function leaks data.", **facts) for name in advisories]
    save(folder.matches, Matches(data=AdvisoryData(source="tests"), advisories=matches))
    task.run("reachability")
    return task


def analysis_of(task):
    return load(AuditFolder(task.folder).analysis, AuditResult)


def cite(task, file, quote, **more):
    """A true citation of the first line that holds `quote`."""
    lines = (task.folder.root / file).read_text().split("\n")
    return {"file": file, "line": next(n for n, line in enumerate(lines, 1) if quote in line), "quote": quote, **more}


def by_path(task):
    path = [
        cite(task, "source/app.py", LOOKUP, named_at=cite(task, "source/settings.ini", "style = fancy")),
        cite(task, INSTALLED, "return expand(text)"),
        cite(task, INSTALLED, "text.format_map("),
    ]
    return {"verdict": "reachable", "reason": "The settings choose fancy.", "path": path}


def by_site(task, verdict, names, limit=("source/app.py", "STYLES = ")):
    site = cite(task, "source/app.py", "getattr(", names=names, limited_at=[cite(task, *limit)])
    return {"verdict": verdict, "reason": "See the lookup.", "sites": [site]}
