import ast
from contextlib import suppress
from textwrap import dedent, indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.investigation.closed_names import OpenError, Prover
from stage_runner.investigation.syntax import Module, name_of


def values(source, other=""):
    """Of the argument of `use(...)` in app.py, beside one other file."""
    module, neighbour = Module(dedent(source)), Module(dedent(other))
    (call,) = (node for node in module.nodes if isinstance(node, ast.Call) and name_of(node.func) == "use")
    return Prover(module, "app", lambda word: [neighbour] if word in other else []).strings(call.args[0])


CLOSED = {
    "refused": "def f(n):\n if n not in ('a', 'b'):\n  raise ValueError(n)\n use(n)",
    "admitted": "OK = {'a', 'b'}\ndef f(n):\n if n and n in OK:\n  use(n)",
    "otherwise": "OK = frozenset(['a', 'b'])\ndef f(n):\n if not n in OK:\n  pass\n else:\n  use(n)",
    "normalised_first": "def f(n):\n n = n.lower()\n if n not in ['a', 'b']:\n  return\n use(n)",
    "skipped": "def f(ns):\n for n in ns:\n  if n not in ('a', 'b'):\n   continue\n  use(n)",
    "table": "T = {'x': 'a', 'y': 'b'}\ndef f(n):\n use(T[n])",
    "default": "T = {'x': 'a'}\ndef f(n):\n name = T.get(n, 'b')\n use(name)",
    "replaced": "T = {'x': 'a'}\ndef f(n):\n n = T.get(n, 'b')\n use(n)",
    "keys": "T = {'a': 1, 'b': 2}\ndef f(n):\n if n in T:\n  use(n)",
    "loop": "for n in ('a', 'b'):\n use(n)",
    "choice": "def f(n):\n use('a' if n else 'b')",
    "private": "def _f(x, n='a'):\n use(n)\n_f(1)\n_f(1, n='b')",
}

OPEN = {
    "parameter": "def f(n):\n use(n)\nf('a')",
    "input": "import sys\nuse(sys.argv[1])",
    "only_warned": "def f(n):\n if n not in ('a',):\n  print(n)\n use(n)",
    "deny_list": "def f(n):\n if n in ('a',):\n  raise ValueError\n use(n)",
    "either": "def f(n, admin):\n if n in ('a',) or admin:\n  use(n)",
    "refused_only_sometimes": "def f(n, strict):\n if strict and n not in ('a',):\n  return\n use(n)",
    "guard_in_a_branch": "def f(n, s):\n if s:\n  if n not in ('a',):\n   return\n use(n)",
    "caught": "def f(n):\n try:\n  if n not in ('a',):\n   raise E\n except E:\n  pass\n use(n)",
    "asserted": "def f(n):\n assert n in ('a',)\n use(n)",
    "substring": "def f(n):\n if n in ('safe_load'):\n  use(n)",
    "other_variable": "def f(n, m):\n if m in ('a',):\n  use(n)",
    "assigned_after": "def f(n, m):\n if n not in ('a',):\n  return\n n = m\n use(n)",
    "assigned_in_loop": "def f(n, ms):\n if n in ('a',):\n  for m in ms:\n   use(n)\n   n = m",
    "deferred": "def f(n, m):\n if n in ('a',):\n  g = lambda: use(n)\n n = m\n g()",
    "comprehension": "def f(ms):\n n = 'a'\n [use(n) for n, _ in ms]",
    "appended": "OK = ['a']\ndef add(x):\n OK.append(x)\ndef f(n):\n if n in OK:\n  use(n)",
    "stored": "T = {'x': 'a'}\ndef f(n):\n T['x'] = n\n use(T['x'])",
    "aliased": "T = ['a']\nU = T\nU.append(input())\nuse(T[-1])",
    "handed_out": "T = ['a']\nfill(T)\nuse(T[-1])",
    "spread": "T = {'x': 'a', **more}\nuse(T[k])",
    "default_is_input": "T = {'x': 'a'}\ndef f(n):\n use(T.get(n, n))",
    "global": "N = 'a'\ndef s(x):\n global N\n N = x\ndef f():\n use(N)",
    "nonlocal": "def f():\n n = 'a'\n def s(x):\n  nonlocal n\n  n = x\n s(input())\n use(n)",
    "globals": "N = 'a'\nglobals().update(settings)\nuse(N)",
    "star": "N = 'a'\nfrom local_settings import *\nuse(N)",
    "imported_over": "N = 'a'\nfrom settings import N\nuse(N)",
    "augmented": "def f(m):\n n = 'a'\n n += m\n use(n)",
    "shadowed": "N = 'a'\ndef f(N):\n use(N)",
    "class_body": "N = input()\nclass C:\n use(N)\n N = 'a'",
    "private_as_value": "def _f(n):\n use(n)\n_f('a')\nregister(_f)",
    "private_decorated": "@route\ndef _f(n):\n use(n)\n_f('a')",
    "private_spread": "def _f(n='a'):\n use(n)\n_f(**options)",
    "private_by_name": "def _f(n):\n use(n)\n_f('a')\ngetattr(sys.modules[__name__], x)(y)",
    "replaced_sometimes": "def f(n, m):\n if m:\n  n = 'a'\n use(n)",
    "replaced_by_itself": "T = {'x': 'a'}\ndef f(n):\n n = T.get(n, n)\n use(n)",
    "itself": "def f():\n n = 'a'\n while True:\n  n = n + 'a'\n  use(n)",
}


@pytest.mark.parametrize("case", CLOSED)
def test_a_name_that_the_code_limits_is_proved(case):
    assert values(CLOSED[case]) == {"a", "b"}


def test_names_that_are_put_together_are_all_listed():
    assert values("def f(n):\n if n in ('a', 'b'):\n  use(f'safe_{n}' + '_all')") == {"safe_a_all", "safe_b_all"}


@pytest.mark.parametrize("case", OPEN)
def test_a_name_that_only_looks_limited_stays_open(case):
    with pytest.raises(OpenError):
        values(OPEN[case])


@pytest.mark.parametrize(
    "other",
    [
        "import app\napp.OK.add(x)",
        "import app\napp.OK = everything",
        "from app import OK as mine\nmine.add(x)",
        "import app\nsetattr(app, key, value)",
        "import app\ngetattr(app, key).add(x)",
        "patch('app.OK', everything)",
    ],
)
def test_a_table_that_another_file_can_change_stays_open(other):
    assert values(CLOSED["admitted"], "from app import OK\nprint(len(OK))") == {"a", "b"}
    with pytest.raises(OpenError):
        values(CLOSED["admitted"], other)


SIMPLE = st.sampled_from(
    ["n = 'a'", "n = m", "m = 'b'", "m = n", "n += m", "T.append(m)", "n = T[-1]", "return", "raise KeyError", "pass"]
)
TESTS = st.sampled_from(
    ["n in T", "n not in T", "m not in T", "n == 'b'", "n != 'b'", "n in T or m", "m and n not in T"]
)
GUARDS = TESTS.map("if {}:\n return".format)
HEADS = TESTS.map("if {}:\nBODY".format) | st.sampled_from(
    [
        "for _ in 1, 2:\nBODY",
        "for n in T:\nBODY\n break",
        "try:\nBODY\nexcept KeyError:\n pass",
        "if n in T:\n pass\nelse:\nBODY",
    ]
)


def nested(head, body):
    return head.replace("BODY", indent(body, " "))


NOISE = st.lists(SIMPLE | GUARDS | st.builds(nested, HEADS, SIMPLE), max_size=2)


def among(inner):
    return st.builds(lambda ahead, middle, behind: "\n".join([*ahead, middle, *behind]), NOISE, inner, NOISE)


@settings(max_examples=400)
@given(st.recursive(among(st.just("use(n)")), lambda inner: among(st.builds(nested, HEADS, inner)), max_leaves=3))
def test_no_run_ever_gives_a_name_outside_what_was_proved(body):
    source = f"T = ['a']\ndef f(n, m):\n{indent(body, ' ')}"
    try:
        proved = values(source)
    except OpenError:
        return
    seen = set()
    space = {"use": seen.add}
    exec(source, space)
    for n, m in [(n, m) for n in ("a", "b", "evil") for m in ("", "a", "evil")] * 2:
        with suppress(KeyError):
            space["f"](n, m)
    assert seen <= proved
