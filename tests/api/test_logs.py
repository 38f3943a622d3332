import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.service import log_lines
from tests.support.scripting import scripted

NUMBERS = itertools.count()
TEXTS = st.text("aB\né", max_size=60)


@pytest.fixture(scope="module")
def new_log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log_lines, "BLOCK_BYTES", 7)
        yield lambda: folder / f"{next(NUMBERS)}.log"


@given(st.lists(TEXTS, max_size=3), st.integers(1, 30), st.integers(0, 30))
def test_any_window_of_a_growing_log_is_that_slice_of_its_lines(new_log, pieces, first, count):
    log = new_log()
    for text in itertools.accumulate(pieces):
        log.write_text(text, encoding="utf-8")
        window, lines = log_lines.read_lines(log, first, count), text.splitlines()
        assert (window.lines, window.total) == (lines[first - 1 :][:count], len(lines))


@given(TEXTS, st.text("Abé", min_size=1, max_size=3), st.integers(1, 8))
def test_a_search_finds_the_first_line_that_holds_the_text(new_log, text, wanted, first):
    log = new_log()
    log.write_text(text, encoding="utf-8")
    matches = (n for n, line in enumerate(text.splitlines(), 1) if n >= first and wanted.lower() in line.lower())
    assert log_lines.find_line(log, wanted, first) == next(matches, None)


def test_a_huge_line_is_cut_in_the_window_and_whole_in_the_download(api, small_plane):
    small_plane.replica()
    job_id = small_plane.ended(small_plane.submit(scripted())).job_id
    route = f"/api/task/{job_id}/logs/init-1-0"
    assert api.get(f"{route}/lines").json()["total"] == 0
    content = b"x" * 10_000 + b"\n\xff\r\nlast"
    small_plane.service.log_file(job_id, "init-1-0").write_bytes(content)
    assert api.get(f"{route}/lines").json()["lines"] == ["x" * 4096 + " [5,904 more bytes]", "\ufffd", "last"]
    assert api.get(f"{route}/find", params={"text": "LAST"}).json() == {"line": 3}
    assert api.get(f"{route}/download").content == content
