import json
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.tuning.cases import read_cases, shared_fields
from stage_runner.contracts.base import ProblemError
from tests.support.tasks import write_files

URL = "https://example.invalid/owner/lib.git"
KERNEL = "6.1.0-18-amd64"
DIFF = "--- a/f.c\n+++ b/f.c\n@@ -1 +1 @@\n-a\n+b\n"


@pytest.fixture
def cases(tmp_path):
    write_files(tmp_path, {"my lib/a.c": "", "one.patch": DIFF, "check.sh": "true"})

    def read(content, *assignments, kind="fuzz", **options):
        write_files(tmp_path, {"cases": content})
        return read_cases(tmp_path / "cases", shared_fields({"kind": kind, **options}, list(assignments)))

    return read


@pytest.mark.parametrize(
    "content",
    [
        f"my lib\n{URL}",
        f'\ufeff# ours\r\n\r\n  "my lib"  \r\n{URL} # theirs\r\n./my lib/\r\n',
        f"my lib\r{URL}\r",
        f'# ours\n{{"code_url": "my lib"}},\n\n{{"code_url": "{URL}"}}\n',
        f"```json\n// ours\n{json.dumps([{'code_url': 'my lib'}, URL], indent=2)}\n```",
        json.dumps({"jobs": [{"code_url": "my lib", "kind": "fuzz"}, {"code_url": URL}]}),
    ],
)
def test_cases_read_the_same_however_they_were_saved(cases, tmp_path, content):
    assert [case.spec.code_url for case in cases(content)] == [str(tmp_path / "my lib"), URL]


def test_a_cases_own_fields_come_before_those_of_the_command(cases):
    content = f'{{"code_url": "{URL}", "workers": 3, "name": "big", "expect": {{"executions": 1}}}}\n"my lib"'
    first, second = cases(content, "workers=2", "ref=1.10")
    assert (first.spec.workers, first.name, first.expected) == (3, "big", {"executions": 1})
    assert (second.spec.workers, second.spec.ref) == (2, "1.10")


def test_each_fix_of_a_list_is_a_case(cases):
    first, second = cases("one.patch --check check.sh\ncve-2031-10001\n", kind="livepatch", kernel=KERNEL)
    assert (first.name, first.spec.fixes[0].patch, first.spec.fixes[0].check.text) == ("one", DIFF, "true")
    assert (second.name, second.spec.kernel) == ("CVE-2031-10001", KERNEL)
    (case,) = cases(json.dumps({"kind": "livepatch", "kernel": KERNEL, "fix": "one.patch", "check": "check.sh"}))
    assert (case.spec.fixes[0].patch, case.spec.check.text) == (DIFF, "true")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("# nothing\n", "has no cases"),
        ("my lib\nmy lbi\n", "line 2: .*my lbi' does not exist"),
        (f'{{"code_url": "{URL}"}}\n{{"code_url": }}', "line 2: not JSON"),
        (f'{{"code_url": "{URL}"}}\n\n{{"code_url": "{URL}", "wrokers": 2}}', "line 3: wrokers"),
        (f'{{"code_url": "{URL}", "code_url": "my lib"}}', "given twice"),
        (f'{{"code_url": "{URL}", "temperature": 1}}', "cannot have its own `temperature`"),
        (f'{{"code_url": "{URL}", "kind": "repro"}}', "`kind` must be one of"),
        ('{"kind": "livepatch", "fix": "one.patch"}', "needs a kernel"),
        ('{"code_url": "a\\u0000b"}', "holds a NUL"),
        ('{"check": "\\ud800"}', "half of a character"),
        ("[{}]", "case 1: The case has no `code_url`"),
        ("[" * 100_000, "line 1"),
        ("my lib\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(13),
)
def test_a_wrong_case_is_named_with_its_cause(cases, content, said):
    with pytest.raises(ProblemError, match=said):
        cases(content)


WORDS = st.sampled_from(
    ["kind", "code_url", "fix", "fixes", "kernel", "check", "jobs", "livepatch", URL, "\0", "x" * 300]
)
VALUES = st.recursive(WORDS | st.none() | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner))


@given(VALUES.map(json.dumps) | st.dictionaries(WORDS, WORDS).map(json.dumps) | st.text())
def test_any_file_gives_cases_or_a_message(content):
    with tempfile.TemporaryDirectory() as scratch, suppress(ProblemError):
        write_files(Path(scratch), {"cases": content})
        assert read_cases(Path(scratch, "cases"), {"kind": "fuzz"})
