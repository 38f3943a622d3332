"""Each way of getting to vulnerable code, beside a twin that goes to harmless code in the same way."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.reachability.flow import calls, engine, relevance
from tests.audit.programs import DETOURS, ENDINGS, LIBRARY, with_detours

WAYS = {
    "attribute": "import lib\nlib.X()",
    "alias": "import lib.core as inner\nfrom lib import X as go\ngo()",
    "re-export": "from lib import exported_X\nexported_X()",
    "star": "from lib import *\nX()",
    "import in a function": "def main():\n    from lib import core\n    core.X()",
    "method": "import lib\nlib.Base().via_X()",
    "property": "import lib\nlib.Base().lazy_X",
    "inherited method": "import lib\nclass Mine(lib.Base):\n    def go(self):\n        self.via_X()",
    "super": "import lib\nclass Mine(lib.Base):\n    def via_X(self):\n        super().via_X()",
    "override called by the base": "import lib\nlib.Of_X().start()",
    "class method": "import lib\nlib.Of_X.build().step()",
    "dispatch by prefix": "import lib, sys\nlib.Of_X().dispatch(sys.argv[1])",
    "with": "import lib\nwith lib.Of_X():\n    pass",
    "for": "import lib\nfor _ in lib.Of_X():\n    pass",
    "subscript": "import lib\nlib.Of_X()[0]",
    "callable object": "import lib\nlib.Of_X()()",
    "decorated": "import lib\nlib.wrapped_X()",
    "as a decorator": "import lib\n@lib.X\ndef view():\n    pass",
    "argument": "import lib\nlib.read('', lib.X)",
    "keyword spread": "import lib\noptions = {'reader': lib.X}\ndef go(**given):\n    given['reader']()\ngo(**options)",
    "field": "import lib\nclass Job:\n    def __init__(self):\n        self.work = lib.X\nJob().work()",
    "table": "import lib\n{'a': lib.X, 'b': print}['a']()",
    "map": "import lib\nlist(map(lib.X, ['a']))",
    "thread": "import lib, threading\nthreading.Thread(target=lib.X).start()",
    "pool": "import lib\ndef main(pool):\n    pool.submit(lib.X, 'a')",
    "partial": "import functools, lib\nfunctools.partial(lib.X, 'a')()",
    "default": "import lib\ndef main(parse=lib.X):\n    parse()",
    "generator": "import lib\ndef all_of():\n    yield lib.X\n[each() for each in all_of()]",
    "coroutine": "import lib\nasync def pick():\n    return lib.X\nasync def main():\n    (await pick())()",
    "annotation": "import lib\ndef view(tool: lib.Base):\n    tool.via_X()",
    "constant getattr": "import lib\ngetattr(lib, 'X')()",
    "constant import": "import importlib\nimportlib.import_module('l' + 'ib').X()",
    "constant eval": "import lib\neval('lib.X')()",
    "optional import": "try:\n    import faster as lib\nexcept ImportError:\n    import lib\nlib.X()",
    "switched off for now": "import lib\ndef main(on=False):\n    if on:\n        lib.X()\nmain()",
    "data class": "import dataclasses, lib\n@dataclasses.dataclass\nclass Job:\n    work: object\nJob(lib.X).work()",
}


@pytest.mark.parametrize("way", WAYS)
def test_a_call_is_followed_and_its_twin_is_cleared(judged, way):
    assert judged(WAYS[way].replace("X", "risky"), LIBRARY).verdict == "reachable"
    assert judged(WAYS[way].replace("X", "sound"), LIBRARY).verdict == "unreachable"


def test_a_default_is_reached_only_when_it_is_not_overridden(judged):
    assert judged("import lib\nlib.read('')", LIBRARY).verdict == "reachable"
    assert judged("import lib\nlib.read('', reader=lib.sound)", LIBRARY).verdict == "unreachable"


def test_the_path_gives_each_line_from_the_project_through_another_dependency(judged):
    project = {
        "src/shop/__init__.py": "",
        "src/shop/cli.py": "from .orders import place\n\nplace()\n",
        "src/shop/orders.py": "import middle\ndef place():\n    middle.run()\n",
    }
    finding = judged(project, LIBRARY, others={"middle": "import lib\n\n\ndef run():\n    lib.risky()\n"})
    assert [(step.package, step.file, step.line, step.code) for step in finding.evidence] == [
        (None, "src/shop/cli.py", 3, "place()"),
        (None, "src/shop/orders.py", 3, "middle.run()"),
        ("middle", "middle.py", 5, "lib.risky()"),
        ("lib", "lib/core.py", 2, 'def risky(text=""):'),
    ]


def test_unreachable_says_on_what_grounds(judged):
    assert judged("import json", LIBRARY).grounds == "not_imported"
    assert judged("import lib\nlib.sound()  # not lib.risky()\n'lib risky'", LIBRARY).grounds == "not_called"


def test_use_from_tests_alone_is_marked(judged):
    test = {"tests/test_it.py": "import lib\ndef test_it():\n    lib.risky()"}
    assert judged({"app.py": "import lib", **test}, LIBRARY).label == "reachable (tests only)"
    assert judged({"app.py": "import lib\nlib.risky()", **test}, LIBRARY).label == "reachable"


def test_a_virtual_environment_in_the_project_is_not_its_code(judged):
    project = {"app.py": "", "env/pyvenv.cfg": "", "env/bin/tool.py": "import lib\nlib.risky()"}
    assert judged(project, LIBRARY).verdict == "unreachable"


def test_a_namesake_in_the_project_does_not_hide_the_dependency(judged):
    assert judged({"tools/lib.py": "", "app.py": "import lib\nlib.risky()"}, LIBRARY).verdict == "reachable"


def test_a_script_without_a_suffix_is_code(judged):
    assert judged({"bin/go": "#!/usr/bin/env python3\nimport lib\nlib.risky()"}, LIBRARY).verdict == "reachable"


def test_a_base_from_the_standard_library_calls_its_overrides(judged):
    library = "import threading\nclass Worker(threading.Thread):\n    def run(self):\n        return 'FLAW'"
    assert judged("import lib\nlib.Worker().start()", library).verdict == "reachable"
    assert judged("import lib", library).verdict == "unreachable"


def test_a_server_calls_the_application_that_the_project_leaves_for_it(judged):
    library = "class App:\n    def __call__(self, environ, start_response):\n        return 'FLAW'"
    assert judged("import lib\n\napp = lib.App()", library).evidence[0].line == 3


def test_a_program_is_reached_from_the_file_that_starts_it(judged):
    scripts = {"entry_points": {"console_scripts": {"lib": "lib.core:risky"}}}
    assert judged({"Procfile": "web: lib app:app"}, LIBRARY, **scripts).evidence[0].file == "Procfile"
    assert judged({"Dockerfile": "RUN pip install lib"}, LIBRARY, **scripts).doubts[0].kind == "program"


def test_a_template_reaches_the_filter_that_it_names(judged):
    library = {
        "lib/__init__.py": "from . import filters",
        "lib/filters.py": "def f(x):\n    'FLAW'.f()\nALL = {'link': f}",
    }
    finding = judged({"app.py": "import lib", "page.html": "<p>\n{{ text|link }}"}, library)
    assert (finding.verdict, finding.evidence[0].file, finding.evidence[0].line) == ("reachable", "page.html", 2)


def test_generated_code_calls_the_methods_that_its_generator_writes(judged):
    library = """
        class Engine:
            def render(self, name):
                exec("engine.invoke(" + name + ")", {"engine": self})
            def invoke(self, what):
                return "FLAW"
    """
    assert judged("import lib\nlib.Engine().render(input())", library).verdict == "reachable"


def test_a_library_that_labels_its_globals_does_not_run_them(judged):
    library = "def f():\n    return 'FLAW'\nfor name in dir():\n    globals()[name].__module__ = 'lib'\n"
    assert judged("import lib", library).verdict == "unreachable"
    assert judged("import lib\nlib.G()", library + "globals()['g'.swapcase()] = f").verdict == "unknown"


DOUBTFUL = {
    "computed attribute": ("import lib, sys\ngetattr(lib, sys.argv[1])()", 2),
    "computed method": ("import lib, sys\ngetattr(lib.Base(), sys.argv[1])()", 2),
    "computed import": ("import importlib, os\n\nimportlib.import_module(os.environ['M']).go()", 3),
    "eval": ("eval(input())", 1),
    "globals": ("from lib import risky\nglobals()[input()]()", 2),
    "module as a dictionary": ("import lib\nvars(lib)[input()]()", 2),
    "through a queue": ("import lib, queue\nq = queue.Queue()\nq.put([lib.risky])\nq.get()[0]()", 3),
    "syntax that cannot be parsed": ("import lib\nprint 'old'\nlib.risky()", 1),
}


@pytest.mark.parametrize("way", DOUBTFUL)
def test_what_cannot_be_followed_is_unknown_at_its_line(judged, way):
    project, line = DOUBTFUL[way]
    finding = judged(project, LIBRARY)
    assert (finding.verdict, finding.doubts[0].at.file, finding.doubts[0].at.line) == ("unknown", "app.py", line)


def test_a_notebook_is_not_overlooked(judged):
    notebook = '{"cells": [{"source": ["import lib\\n", "lib.risky()"]}]}'
    assert judged({"study.ipynb": notebook}, LIBRARY).verdict == "unknown"


def test_a_module_that_a_setting_names_may_be_loaded_by_a_framework(judged):
    framework = {"frame": "import importlib, os\ndef start():\n    importlib.import_module(os.environ['A'])"}
    project = {"app.py": "import frame\nframe.start()"}
    assert judged(project, LIBRARY, others=framework).verdict == "unreachable"
    assert judged({**project, "site.ini": "backend = lib.core"}, LIBRARY, others=framework).verdict == "unknown"


def test_an_overlay_is_read_in_place_of_a_file(judged):
    overlay = {"source/app.py": "import lib\ngetattr(lib, 'sound')()"}
    assert judged("import lib\ngetattr(lib, input())()", LIBRARY, overlay=overlay).verdict == "unreachable"


def test_running_out_of_time_clears_nothing(judged):
    assert judged("import json", LIBRARY, seconds=0).doubts[0].kind == "limit"


def test_callable_objects_that_lead_back_to_each_other_come_to_an_end(judged):
    project = "import functools, lib\nf = lib.risky\n" + "f = functools.partial(f)\n" * 30 + "f()"
    assert judged(project, LIBRARY).verdict == "reachable"


def test_very_deep_nesting_is_no_crash_and_clears_nothing(judged):
    assert judged("import lib\nx = lib.risky()" + " + 1" * 20_000, LIBRARY).verdict != "unreachable"


@pytest.mark.parametrize("detour", DETOURS)
def test_no_detour_hides_a_call(judged, detour):
    for start, end in ENDINGS:
        assert judged(with_detours([detour], start, end), LIBRARY).verdict != "unreachable", end


@settings(max_examples=60)
@given(detours=st.lists(st.sampled_from(DETOURS), min_size=2, max_size=4), ending=st.sampled_from(ENDINGS))
def test_no_series_of_detours_hides_a_call(judged, detours, ending):
    assert judged(with_detours(detours, *ending), LIBRARY).verdict != "unreachable"


@pytest.mark.parametrize("runs", [0, 1])
def test_saving_effort_on_a_large_program_hides_no_call(judged, monkeypatch, runs):
    for module, limit, value in [
        (engine, "GENEROUS_CALLS", -1),
        (engine, "GENEROUS_RUNS", 0),
        (engine, "THRIFTY_VALUES", 1),
    ]:
        monkeypatch.setattr(module, limit, value)
    monkeypatch.setattr(calls, "THRIFTY_RUNS", runs)
    monkeypatch.setattr(calls, "THRIFTY_CALLS", 0)
    projects = [way.replace("X", "risky") for way in WAYS.values()]
    projects += [with_detours([detour], *ENDINGS[(at + runs) % len(ENDINGS)]) for at, detour in enumerate(DETOURS)]
    assert [each for each in projects if judged(each, LIBRARY).verdict == "unreachable"] == []


def test_a_large_bystander_is_passed_over_but_may_call_what_it_is_given(judged, monkeypatch):
    monkeypatch.setattr(relevance, "LARGE_BYTES", 0)
    monkeypatch.setattr(relevance, "LARGE_PROGRAM_FILES", 0)
    others = {"big": "def use(tools):\n    tools[0].via_risky()", "middle": "import lib\ndef run():\n    lib.risky()"}
    assert judged("import big, lib\nbig.use([lib.Base()])", LIBRARY, others=others).verdict == "unknown"
    assert judged("import big, lib\nbig.use([1])", LIBRARY, others=others).verdict == "unreachable"
    assert judged("import middle\nmiddle.run()", LIBRARY, others=others).verdict == "reachable"
