"""Working out the vulnerable code from an advisory's text and its fix."""

from stage_runner.reachability.locating import difference

BYSTANDERS = "".join(f"def chore{number}():\n    return 'FLAW{number}'\n" for number in range(6))


def suspects(finding, confidence="likely"):
    return {symbol.name.removeprefix("lib.") for symbol in finding.symbols if symbol.confidence == confidence}


def test_only_a_change_of_behaviour_counts(judged):
    before = "def a(x):\n    'Old words.'\n    return (x+1)\ndef b():\n    return 1\n__version__ = '2'"
    after = (
        "def a(x: int) -> int:\n    'New words.'\n    return x + 1  # why\ndef b():\n    return 2\n__version__ = '3'"
    )
    finding = judged("", before, fixed=after)
    assert suspects(finding) == {"b"}
    assert finding.symbols[0].reasons == ["it was changed in 3"]


def test_the_text_picks_the_fix_out_of_a_large_release(judged):
    library = BYSTANDERS + "def parse_header():\n    return 'FLAW'\n"
    for text in ("`parse_header` is slow.", "Parsing a long header is slow."):
        finding = judged("import lib\nlib.chore1()", library, text=text)
        assert (suspects(finding), finding.verdict) == ({"parse_header"}, "unreachable")


def test_when_the_text_picks_nothing_every_change_stays_under_suspicion(judged):
    finding = judged("import lib\nlib.chore1()", BYSTANDERS, text="Something is wrong.")
    assert (finding.verdict, finding.doubts[0].kind, len(suspects(finding, "possible"))) == ("unknown", "unlocated", 6)


def test_a_changed_helper_of_the_named_function_counts_for_its_other_callers(judged):
    library = "def load():\n    _read('FLAW')\ndef load_many():\n    _read(1)\ndef _read(x):\n    return 'FLAW'"
    assert judged("import lib\nlib.load_many()", library, text="load() is unsafe.").verdict == "reachable"


def test_a_changed_pattern_leads_to_the_functions_that_use_it(judged):
    library = {
        "lib/__init__.py": "from .rules import WORD\ndef split():\n    return WORD\ndef join():\n    pass",
        "lib/rules.py": "import re\nLETTER = 'FLAW'\nWORD = re.compile(LETTER + '+')",
    }
    assert suspects(judged("", library)) == {"split", "rules.WORD"}


def test_a_new_override_makes_its_class_the_suspect(judged):
    before = "class Link(dict):\n    def close(self):\n        pass\n"
    assert suspects(judged("", before, fixed=before + "    def update(self):\n        pass\n")) == {"Link"}


def test_the_way_out_that_an_advisory_recommends_is_not_the_fault(judged):
    library = BYSTANDERS + "def full_read():\n    pass\ndef safe_read():\n    pass"
    for advice in (" Use safe_read instead.", "\n\n### Workarounds\n\nCall `safe_read`.", "\n```\nsafe_read()\n```"):
        assert suspects(judged("", library, text=f"full_read runs code.{advice}")) == {"full_read"}


def test_code_that_has_moved_since_the_installed_release_is_found(judged):
    newer = {"lib/__init__.py": "", "lib/parts.py": "def cut():\n    return 'FLAW'"}
    assert judged("import lib\nlib.cut()", newer, older="def cut():\n    return 0").verdict == "reachable"


def test_code_that_has_been_renamed_since_is_not_cleared(judged):
    assert (
        judged("import lib\nlib.snip()", "def cut():\n    'FLAW'.x", older="def snip():\n    pass").verdict == "unknown"
    )


def test_compiled_code_is_unknown_once_loaded_and_reachable_where_the_advisory_names_it(judged):
    library, native = "from ._fast import unpack_all", {"native_modules": ["lib._fast"], "has_native_code": True}
    text = "A buffer overflow in unpack_all."
    assert judged("import json", library, text=text, **native).verdict == "unreachable"
    assert "native" in {doubt.kind for doubt in judged("import lib", library, text=text, **native).doubts}
    assert judged("import lib\nlib.unpack_all()", library, text=text, **native).verdict == "reachable"


def test_a_malicious_release_is_not_cleared_by_going_unused(judged):
    assert judged("", "x = 1", text="This release has a backdoor.").doubts[0].kind == "malicious"


def test_a_helper_that_the_installed_release_does_not_have_yet_stands_for_its_caller(judged):
    newer = "def read():\n    _cut()\ndef _cut():\n    return 'FLAW'"
    assert judged("import lib\nlib.read()", newer, older="def read():\n    pass").verdict == "reachable"


def test_a_fix_that_came_earlier_than_the_record_says_is_not_cleared(judged):
    older = "def read():\n    return 'slow'\ndef other():\n    return 'FLAW'"
    assert judged("import lib\nlib.read()", older.replace("slow", "fast"), older=older).verdict == "unknown"


def test_the_same_new_check_counts_in_every_function_that_gets_it(judged):
    body = "(secret):\n    return secret_is_valid(secret, 'FLAW')\n"
    library = f"{BYSTANDERS}def decrypt_message{body}def sign{body}"
    assert (
        judged("import lib\nlib.sign(1)", library, text="A secret can decrypt another message.").verdict == "reachable"
    )


def test_what_the_text_names_counts_though_the_fixed_release_left_it_alone(judged):
    keys = "".join(f"class Key{number}:\n    def write_key(self):\n        pass\n" for number in range(5))
    library = {"lib/__init__.py": BYSTANDERS + keys, "lib/uri_check.py": "def is_uri():\n    pass"}
    assert judged("import lib\nlib.Key3().write_key()", library, text="A race in write_key.").verdict == "reachable"
    text = "A chore in the uri_check functions is slow."
    assert judged("from lib.uri_check import *\nis_uri()", library, text=text).verdict == "reachable"


def release(**bodies):
    return "import os, re\n" + "".join(f"def {name}(x):\n    {body}\n" for name, body in bodies.items())


def test_the_kind_of_weakness_picks_the_change_that_cures_it(judged):
    before = release(first="return os.path.join('a', x)", second="return [x]", third="return x.title()")
    after = release(
        first="return os.path.realpath(os.path.join('a', os.path.basename(x)))",
        second="return [x, x]",
        third="return x",
    )
    finding = judged("import lib\nlib.third(1)", before, fixed=after, text="It allows directory traversal.")
    assert (suspects(finding), finding.verdict) == ({"first"}, "unreachable")
    assert "cures such a fault" in finding.symbols[0].reasons[0]


def test_modernised_code_is_no_fix(judged):
    before = release(first="y = '%s!' % x; return y", second="return x")
    after = release(first="z = f'{x}!'; return z", second="return x[:100] if x else x")
    assert suspects(judged("", before, fixed=after, text="Something is wrong.")) == {"second"}


def test_a_name_that_now_comes_from_a_safer_library_leads_to_its_users(judged):
    code = "\ndef read():\n    return make_parser()\ndef write():\n    pass"
    before, after = f"from xml.sax import make_parser{code}", f"from defusedxml.sax import make_parser{code}"
    assert suspects(judged("", before, fixed=after, text="An XXE attack.")) == {"read"}


def test_reaching_most_of_the_suspects_is_a_proof_though_none_leads(judged):
    project = "import lib\n" + "".join(f"lib.chore{number}()\n" for number in range(5))
    assert judged(project, BYSTANDERS, text="A chore is wrong.").verdict == "reachable"


def test_a_fix_that_is_not_in_the_python_code_clears_nothing_that_is_imported(judged):
    before, after = release(first="return 1 + x"), release(first="return x + 1")
    text = "Cross-site scripting in static/menu.js."
    assert judged("import lib", before, fixed=after, text=text).doubts[0].kind == "unlocated"
    assert judged("", before, fixed=after, text=text).verdict == "unreachable"


def test_a_named_way_in_counts_only_if_the_fault_behind_it_can_run(judged):
    library = "def trim(x, html=False):\n    if html:\n        _trim_html(x)\ndef _trim_html(x):\n    return 'FLAW'"
    text = "The trim() function is slow on HTML."
    assert judged("import lib\nlib.trim(1)", library, text=text).verdict == "unreachable"
    assert judged("import lib\nlib.trim(1, html=True)", library, text=text).verdict == "reachable"


def test_changed_data_leads_to_the_code_that_reads_it(judged):
    library = "def where():\n    return 'roots.pem'\ndef other():\n    pass"
    data = {"other_files": {"lib/roots.pem": 1}, "fixed_files": {"lib/roots.pem": 2}}
    assert judged("import lib\nlib.where()", library, **data).verdict == "reachable"
    assert judged("import lib\nlib.other()", library, **data).verdict == "unreachable"


def test_a_changed_pattern_leads_to_an_object_that_is_made_from_it(judged):
    rules = "class Check:\n    pass\nRULE = 'FLAW'\nurl = Check(RULE)\nage = Check('')"
    library = {"lib/__init__.py": "from .rules import *", "lib/rules.py": rules}
    finding = judged("import lib\nprint(lib.url)", library)
    assert (finding.verdict, finding.evidence[0].file, finding.evidence[0].line) == ("reachable", "app.py", 2)
    assert judged("import lib\nprint(lib.age)", library).verdict == "unreachable"


def test_a_cure_that_is_made_in_many_places_counts_in_each(judged):
    readers = "".join(f"def read{number}(text):\n    return tree.fromstring(text)\n" for number in range(12))
    fixed = readers.replace("tree.", "defusedxml.") + BYSTANDERS.replace("FLAW", "FIXED")
    for call, verdict in (("read7('')", "reachable"), ("chore1()", "unreachable")):
        finding = judged(f"import lib\nlib.{call}", readers + BYSTANDERS, fixed=fixed, text="It allows XXE attacks.")
        assert finding.verdict == verdict


def test_a_change_that_uses_the_option_that_an_advisory_names_is_never_negligible(judged):
    library = "def check_template():\n    return 'FLAW'\ndef prepare(given):\n    return given['library_path'], 'FLAW'"
    text = "check_template() trusts `library_path`."
    fixed = library.replace("return 'FLAW'", "raise SecurityError('unsafe template')").replace("FLAW", "FIXED")
    assert judged("import lib\nlib.prepare({})", library, fixed=fixed, text=text).verdict != "unreachable"


def test_new_methods_overloads_and_generic_bases_take_no_suspicion(judged):
    before = "class Box:\n    def open(self):\n        return 'FLAW'\ndef size(x):\n    return x\n"
    after = (
        "class Box(Generic[T]):\n    def open(self):\n        return 1\n    def peek(self):\n        pass\n"
        "@overload\ndef size(x: int) -> int: ...\ndef size(x):\n    return x\n"
    )
    finding = judged("", before, fixed=after)
    assert (suspects(finding), suspects(finding, "possible")) == ({"Box.open"}, set())


def test_a_name_that_is_imported_or_else_defined_can_be_compared(judged):
    library = "try:\n    from fast import cut\nexcept ImportError:\n    def cut():\n        pass\n        'FLAW'.x\n"
    assert "could not be compared" not in judged("import lib", library).reason


def test_releases_that_cannot_be_compared_leave_a_doubt(judged, monkeypatch):
    monkeypatch.setattr(difference, "changes", lambda *_: [][0])
    finding = judged("import lib", BYSTANDERS)
    assert (finding.verdict, "could not be compared" in finding.reason) == ("unknown", True)
