"""A dependency's definition counts only once something asks for it, however the module has put it away."""

from textwrap import indent

import pytest

from stage_runner.reachability.flow import relevance

RISKY = "def risky(*given):\n    return 'FLAW'\n"
MADE = "class Risky{}:\n    def __init__(self):\n        'FLAW'.x\n"
KEEP = "def keep(f):\n    TABLE.append(f)\n    return f\n"
BOOK = "class Book:\n    def __init__(self):\n        self.all = []\n    def {}(self, f):\n        self.all.append(f)\n"
META = "class Meta(type):\n    def __init__(cls, *given):\n        {}.append(cls)\n"

# What runs during the import, and an expression for all that was put away.
REGISTRATIONS = {
    "a table": (f"{RISKY}TABLE = [risky]", "TABLE"),
    "a statement": (f"{RISKY}TABLE.append(risky)", "TABLE"),
    "a subscript": (f"{RISKY}named = {{}}\nnamed['a'] = risky", "named.values()"),
    "a sum": (f"{RISKY}TABLE += [risky]", "TABLE"),
    "an alias": (f"{RISKY}other = TABLE\nother.append(risky)", "TABLE"),
    "a loop": (f"{RISKY}for each in [risky]:\n    TABLE.append(each)", "TABLE"),
    "a condition": (f"{RISKY}if len(TABLE) < 1:\n    TABLE.append(risky)\n    other = 1", "TABLE"),
    "a call": (f"{KEEP}{RISKY}keep(risky)", "TABLE"),
    "a call whose result is kept": (f"{KEEP}{RISKY}other = keep(risky)", "TABLE"),
    "a call that is given the table": (f"{RISKY}def put(t, f):\n    t.append(f)\nother = put(TABLE, risky)", "TABLE"),
    "a call with no arguments": (f"{RISKY}def start():\n    TABLE.append(risky)\nstart()", "TABLE"),
    "a call that fetches the table": (
        f"{RISKY}def table():\n    return TABLE\ndef start():\n    table().append(risky)\nstart()",
        "TABLE",
    ),
    "a global that is set": (f"{RISKY}def start():\n    global late\n    late = [risky]\nstart()", "late"),
    "a computed global": (f"{RISKY}globals()['la' + input()] = [risky]", "late"),
    "every global": (f"{RISKY}TABLE = list(globals().values())", "TABLE"),
    "a decorator": (f"{KEEP}@keep\n{RISKY}", "TABLE"),
    "a decorator over a wrapper": (
        f"{KEEP}def wrap(f):\n    return lambda *a: f(*a)\n@keep\n@wrap\n{RISKY}",
        "TABLE",
    ),
    "a decorator with arguments": (
        f"def named(name):\n{indent(KEEP, '    ')}    return keep\n@named(1)\n{RISKY}",
        "TABLE",
    ),
    "a decorator with a helper": (f"{KEEP}def mark(f):\n    return keep(f)\n@mark\n{RISKY}", "TABLE"),
    "a decorator that a function made": (
        f"def keeper(t):\n    return lambda f: t.append(f)\nkeep = keeper(TABLE)\n@keep\n{RISKY}",
        "TABLE",
    ),
    "a decorator with a local alias": (f"def keep(f):\n    t = TABLE\n    t.append(f)\n@keep\n{RISKY}", "TABLE"),
    "a partial decorator": (
        f"import functools\ndef put(t, f):\n    t.append(f)\nkeep = functools.partial(put, TABLE)\n@keep\n{RISKY}",
        "TABLE",
    ),
    "a decorator that is lost": (f"{KEEP}lost = max([keep])\n@lost\n{RISKY}", "TABLE"),
    "a class as a decorator": (
        f"class Keep:\n    def __init__(self, f):\n        TABLE.append(f)\n@Keep\n{RISKY}",
        "TABLE",
    ),
    "an object's method": (f"{BOOK.format('note')}book = Book()\n@book.note\n{RISKY}", "book.all"),
    "an object's method whose result is kept": (
        f"{BOOK.format('note')}book = Book()\n{RISKY}x = book.note(risky)",
        "book.all",
    ),
    "an object that stores elsewhere": (
        f"class Desk:\n    def note(self, f):\n        TABLE.append(f)\ndesk = Desk()\n@desk.note\n{RISKY}",
        "TABLE",
    ),
    "a part of an object": (
        f"{BOOK.format('note')}class Shop:\n    book = Book()\nbook = Shop.book\n@book.note\n{RISKY}",
        "Shop.book.all",
    ),
    "a bound method": (f"{BOOK.format('note')}book = Book()\nnote = book.note\n@note\n{RISKY}", "book.all"),
    "an object that is fetched": (
        f"{BOOK.format('register')}book = Book()\ndef keep(f):\n    max([book]).register(f)\n@keep\n{RISKY}",
        "book.all",
    ),
    "an object that enrols itself": (
        f"{RISKY}class Item:\n    def __init__(self, f):\n        self.f = f\n        self.enrol()\n"
        "    def enrol(self):\n        TABLE.append(self.f)\nitem = Item(risky)",
        "TABLE",
    ),
    "a class's attribute": (f"{RISKY}class Holder:\n    pass\nHolder.all = [risky]", "Holder.all"),
    "a subclass's method": (
        f"{RISKY}class Base:\n    all = []\nclass Child(Base):\n    pass\nChild.all.append(risky)",
        "Base.all",
    ),
    "a metaclass": (META.format("TABLE") + MADE.format("(metaclass=Meta)"), "TABLE"),
    "a metaclass's own table": (
        f"{META.format('cls.all')}class Base(metaclass=Meta):\n    all = []\n{MADE.format('(Base)')}",
        "Base.all",
    ),
    "a base's hook": (
        f"class Base:\n    def __init_subclass__(cls):\n        TABLE.append(cls)\n{MADE.format('(Base)')}",
        "TABLE",
    ),
    "subclasses": (f"class Base:\n    pass\n{MADE.format('(Base)')}", "Base.__subclasses__()"),
    "the standard library": (f"import sys\n{RISKY}sys.hooks = [risky]", "__import__('sys').hooks"),
    "a module that is listed": (f"import sys\n{RISKY}", "vars(sys.modules[__name__]).values()"),
    "a name in a string": (f"import sys\n{RISKY}", "[getattr(max([sys.modules[__name__]]), 'risky')]"),
}


def library_with(on_import, everything):
    """`max` loses track of what it is given, so that every call in `use` is only possible."""
    return f"TABLE = []\n{on_import}\ndef use():\n    for each in {everything}:\n        max([each])()\n"


@pytest.mark.parametrize("way", REGISTRATIONS)
def test_what_an_import_puts_away_may_be_called(judged, way):
    assert judged("import lib\nlib.use()", library_with(*REGISTRATIONS[way])).verdict != "unreachable"


def test_what_another_module_puts_away_may_be_called(judged):
    library = {
        "lib/__init__.py": "from .core import use\nfrom . import extra",
        "lib/core.py": library_with(KEEP, "TABLE"),
        "lib/extra.py": f"from . import core as inner\n@inner.keep\n{RISKY}",
    }
    assert judged("import lib\nlib.use()", library).verdict != "unreachable"


SHARED = """
class Lazy:
    def __init__(self, make):
        self.make = make
    def get(self):
        return max([self.make])()
def risky():
    return 'FLAW'
def sound():
    pass
lazy_risky = Lazy(risky)
lazy_sound = Lazy(sound)
"""


def test_values_that_run_together_are_told_apart_by_the_global_that_is_read(judged):
    assert judged("import lib\nlib.lazy_risky.get()", SHARED).verdict == "unknown"
    assert judged("import lib\nlib.lazy_sound.get()", SHARED).verdict == "unreachable"


def test_an_import_that_only_hands_a_name_on_does_not_ask_for_it(judged):
    library = {"lib/__init__.py": "from .core import *\nfrom .core import lazy_risky as other", "lib/core.py": SHARED}
    assert judged("import lib\nlib.lazy_sound.get()", library).verdict == "unreachable"
    assert judged("import lib\nlib.lazy_risky.get()", library).verdict == "unknown"
    assert judged("import lib\nlib.other.get()", library).verdict == "unknown"


APPLICATION = {
    "lib/__init__.py": "import importlib\ndef start(names):\n    importlib.import_module(names[0].swapcase()).run()\n"
    "def discover(part):\n    pass",
    "lib/shop/__init__.py": "",
    "lib/shop/apps.py": "",
    "lib/shop/search.py": "def run():\n    'FLAW'.x",
}


@pytest.mark.parametrize(
    ("seeking", "verdict"),
    [("", "unreachable"), ("lib.discover('search')", "unknown"), ("f'{input()}.search'", "unknown")],
)
def test_only_the_parts_of_an_application_that_are_looked_for_are_imported(judged, seeking, verdict):
    assert judged(f"import lib\nlib.start(['lib.shop'])\n{seeking}", APPLICATION).verdict == verdict


def test_any_part_of_a_named_package_that_is_no_application_may_be_imported(judged):
    library = {name: code for name, code in APPLICATION.items() if not name.endswith("apps.py")}
    assert judged("import lib\nlib.start(['lib.shop'])", library).verdict == "unknown"


def test_a_class_made_of_delegates_hands_on_only_the_methods_that_are_called(judged):
    library = """
    import inspect
    class Rows:
        def explain(self):
            return 'FLAW'
        def count(self):
            pass
    class Base:
        @classmethod
        def over(cls, kind):
            def delegate(name):
                def method(self, *given):
                    return getattr(kind(), name)(*given)
                return method
            return type('Made', (cls,), {name: delegate(name) for name, _ in inspect.getmembers(kind)})
    class Manager(Base.over(Rows)):
        pass
    """
    assert judged("import lib\nlib.Manager().explain()", library).verdict == "reachable"
    assert judged("import lib\nlib.Manager().count()", library).verdict == "unreachable"


def test_a_package_that_is_not_followed_counts_once_a_name_from_it_is_used(judged, monkeypatch):
    monkeypatch.setattr(relevance, "LARGE_BYTES", 0)
    monkeypatch.setattr(relevance, "LARGE_PROGRAM_FILES", 0)
    library = "from big import run\nclass Job:\n    def work(self):\n        'FLAW'.x\ndef start():\n    run([Job()])"
    others = {"big": "def run(jobs):\n    jobs[0].work()"}
    assert judged("import lib\nlib.start()", library, others=others).verdict == "unknown"
