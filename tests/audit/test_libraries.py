"""What a dependency does on its own: while it is imported, by reflection, and for a web server."""

from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.audit.programs import DETOURS, ENDINGS, LIBRARY, with_detours

RISKY = "def risky(*given):\n    return 'FLAW'\ndef sound():\n    pass\n"


def through_an_import(detours, start, end):
    """A second dependency takes the value on its detours while it is imported, and keeps what comes back."""
    return {"middle": with_detours(detours, start, "kept = {}") + f"\ndef use():\n    {end.format('kept')}\n"}


@pytest.mark.parametrize("detour", DETOURS)
def test_no_detour_during_an_import_hides_a_later_call(judged, detour):
    for ending in ENDINGS:
        others = through_an_import([detour], *ending)
        assert judged("import middle\nmiddle.use()", LIBRARY, others=others).verdict != "unreachable", ending


@settings(max_examples=60)
@given(detours=st.lists(st.sampled_from(DETOURS), min_size=2, max_size=4), ending=st.sampled_from(ENDINGS))
def test_no_series_of_detours_during_an_import_hides_a_later_call(judged, detours, ending):
    others = through_an_import(detours, *ending)
    assert judged("import middle\nmiddle.use()", LIBRARY, others=others).verdict != "unreachable"


REGISTRIES = {
    "an unknown container": ("import queue\nq = queue.Queue()\nq.put([risky])", "q.get()[0]()"),
    "a known container": ("import heapq\nl = []\nheapq.heappush(l, [risky])", "l[0][0]()"),
    "a large table": ("t = {" + "".join(f"{n}: lambda: 0, " for n in range(50)) + "'k': risky}", "t[input()]()"),
    "an unknown decorator": ("import functools\nf = functools.singledispatch(id)\nf.register(int)([risky][0])", "f(1)"),
    "an unseen base": ("class Table(dict):\n    pass\nt = Table()\nt['k'] = risky", "t['k']()"),
    "an unseen base's method": (
        "class Q(list):\n    def __init__(self):\n        self.append([risky])\nq = Q()",
        "q.pop()[0]()",
    ),
    "an unknown owner": ("class A:\n    pass\na = A()\nmax([a]).go = risky", "a.go()"),
    "a special method": ("class A:\n    def __lt__(self, _):\n        risky()\na = A()", "min([a, a])"),
}


@pytest.mark.parametrize("way", REGISTRIES)
def test_what_an_import_lets_go_counts_only_once_it_can_be_had(judged, way):
    on_import, use = REGISTRIES[way]
    library = f"{RISKY}{on_import}\ndef use():\n    {use}\n"
    assert judged("import lib\nlib.use()", library).verdict != "unreachable"
    assert judged("import lib\nlib.sound()", library).verdict == "unreachable"


def test_a_callback_that_an_import_registers_runs(judged):
    assert judged("import lib", f"import atexit\n{RISKY}atexit.register(risky)").verdict == "reachable"


def test_an_import_that_calls_the_vulnerable_function_reaches_it(judged):
    assert judged("import lib", f"{RISKY}risky()").verdict == "reachable"


def test_an_object_that_an_import_makes_counts_once_it_is_used(judged):
    library = (
        "class Base:\n    def read(self):\n        return self.RULE\nclass Reader(Base):\n    RULE = 'FLAW'\n"
        "reader, plain = Reader(), Base()"
    )
    assert judged("import lib\nlib.plain.read()", library).verdict == "unreachable"
    assert judged("import lib\nlib.reader.read()", library).verdict == "reachable"


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("sys.version_info < (3,)", "unreachable"),
        ("OLD", "unreachable"),
        ("sys.version_info[:2] < (3, 9)", "reachable"),
    ],
)
def test_code_for_python_2_does_not_run(judged, condition, verdict):
    library = f"import sys\nOLD = sys.version_info[0] == 2\n{RISKY}def go():\n    if {condition}:\n        risky()"
    assert judged("import lib\nlib.go()", library).verdict == verdict


def test_a_branch_for_another_class_does_not_run(judged):
    library = f"{RISKY}class A:\n    pass\ndef go(x):\n    if isinstance(x, (str, bytes)):\n        risky()"
    assert judged("import lib\nlib.go(lib.A())", library).verdict == "unreachable"
    assert judged("import lib\nlib.go('a')", library).verdict == "reachable"
    assert judged("import lib\nlib.go(input())", library).verdict == "reachable"


TOOL = "class Tool:\n    def risky(self):\n        return 'FLAW'\n    def sound(self):\n        pass\n"
STAND_INS = {
    "proxy": "def __getattr__(self, name):\n    return getattr(self.tool, name)",
    "copy": "def fill(self):\n    for name in dir(self.tool):\n        setattr(self, name, getattr(self.tool, name))",
}


@pytest.mark.parametrize("kind", STAND_INS)
def test_a_stand_in_hands_on_only_the_attributes_that_are_asked_of_it(judged, kind):
    library = f"{TOOL}class StandIn:\n    tool = Tool()\n    fill = id\n{indent(STAND_INS[kind], '    ')}"
    project = "import lib\ndef main():\n    s = lib.StandIn()\n    s.fill()\n    max([s]).X()"
    assert judged(project.replace("X", "risky"), library).verdict != "unreachable"
    assert judged(project.replace("X", "sound"), library).verdict == "unreachable"


def test_an_attribute_that_is_only_compared_is_not_called(judged):
    project = "import lib\ndef main():\n    found = getattr(lib.Tool(), input())\n    return X"
    assert judged(project.replace("X", "found == 1"), TOOL).verdict == "unreachable"
    assert judged(project.replace("X", "found()"), TOOL).verdict == "unknown"


def test_a_dependency_takes_from_an_unknown_object_only_what_some_string_names(judged):
    library = f"{TOOL}def run(name):\n    getattr(max([Tool()]), name.swapcase().swapcase())()"
    assert judged("import lib\nlib.run('sound')", library).verdict == "unreachable"
    assert judged("import lib\nlib.run('risky')", library).verdict == "unknown"


def test_a_module_that_only_an_unread_constant_names_is_not_loaded(judged):
    top = "import importlib\nA = 'lib.a'\ndef load(name):\n    importlib.import_module(name.swapcase())\n"
    library = {"lib/__init__.py": top, "lib/a.py": RISKY}
    assert judged("import lib\nlib.load(input())", library).verdict == "unreachable"
    assert judged("import lib\nlib.load(lib.A)", library).verdict == "unknown"


def test_a_variable_named_after_a_class_is_taken_to_be_one(judged):
    library = (
        "class Request:\n    def form(self):\n        return 'FLAW'\nclass Page:\n    def form(self):\n        pass\n"
        "def serve():\n    return [Request(), Page()]"
    )
    project = "import lib\ndef main():\n    return lib.serve()\ndef view(X):\n    X.form()"
    assert judged(project.replace("X", "request"), library).verdict == "reachable"
    assert judged(project.replace("X", "thing"), library).verdict == "unknown"


def test_a_view_that_the_project_routes_to_is_served(judged):
    library = "class FileHandler:\n    def get(self):\n        return 'FLAW'\ndef route(table):\n    pass"
    assert judged("import lib\nlib.route([('/', lib.FileHandler)])", library).verdict == "reachable"


def test_the_standard_library_makes_the_handler_that_a_server_is_given(judged):
    library = (
        "import socketserver\nclass Echo(socketserver.BaseRequestHandler):\n    def handle(self):\n        'FLAW'.x\n"
        "def serve(kind=Echo):\n    socketserver.TCPServer(None, kind)"
    )
    assert judged("import lib\nlib.serve()", library).verdict == "reachable"


ENGINE = {
    "lib/__init__.py": "from .filters import FILTERS\n"
    "def from_string(source):\n    FILTERS[source.swapcase()]()\nget_template = from_string",
    "lib/filters.py": "def do_link():\n    'FLAW'.x\ndef do_upper():\n    pass\n"
    "FILTERS = {'link': do_link, 'upper': do_upper}",
}
FILTER_USES = {
    "another filter": ({"app.py": "import lib\nlib.from_string('{{ a|upper }}')"}, "unreachable"),
    "another filter in a file": (
        {"app.py": "import lib\nlib.get_template('a')", "a.j2": "{{ a|upper }}"},
        "unreachable",
    ),
    "over two lines": ({"app.py": "import lib\nlib.get_template('a')", "a.j2": "{{ a\n| link }}"}, "reachable"),
    "in any file": ({"app.py": "import lib\nlib.from_string('')", "a.sql": "{% filter link %}"}, "reachable"),
    "by its name in Python": ({"app.py": "from lib.filters import do_link\ndo_link()"}, "reachable"),
    "from its table": ({"app.py": "import lib\nlib.FILTERS['link']()"}, "reachable"),
    "a template from outside": ({"app.py": "import lib\nlib.from_string(input())"}, "reachable"),
    "a template with a gap": ({"app.py": "import lib\nlib.from_string('{{ a }}' + input() + '{{ b }}')"}, "reachable"),
    "templates that are kept elsewhere": ({"app.py": "import lib\nlib.get_template('a')"}, "reachable"),
}


@pytest.mark.parametrize("way", FILTER_USES)
def test_a_filter_runs_only_if_a_template_may_name_it(judged, way):
    project, verdict = FILTER_USES[way]
    assert judged(project, ENGINE).verdict == verdict


def test_a_filter_runs_if_a_dependency_has_it_in_a_template(judged):
    project, _ = FILTER_USES["another filter"]
    assert judged(project, ENGINE, template_filters=["link"]).verdict == "reachable"


def test_an_event_loop_makes_the_protocol_that_a_server_is_given(judged):
    library = (
        "import asyncio\nclass Wire(asyncio.Protocol):\n    def data_received(self, data):\n        'FLAW'.x\n"
        "class Factory:\n    def __call__(self):\n        return Wire()\n"
        "def serve():\n    asyncio.get_event_loop().create_server(Factory())"
    )
    assert judged("import lib\nlib.serve()", library).verdict == "reachable"
