"""libFuzzer dictionaries: the repository's own, and the words in the code that a harness leads to."""

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.documents import write_atomically
from stage_runner.knowledge.references import References, Symbol
from stage_runner.seeds.literals import unescape
from stage_runner.seeds.samples import LARGEST_SAMPLE, source_files

LONGEST_WORD = 64  # libFuzzer ignores longer ones
# It draws words uniformly, so each useless one makes the useful ones rarer.
MOST_WORDS_FROM_CODE = 160
MOST_WORDS_OF_A_SYMBOL, WORDS_OF_A_TABLE = 100, 16
LARGEST_SWITCH = 100  # a larger one is a table of data

_ENTRY = re.compile(rb'(?:[\w@.-]+\s*=\s*)?"(.+)"')
_TEXT = re.compile(rb"[\t\n\r -~]+")
# Format strings, file names, sentences, the conditions of assertions, and the names of C++ types.
_NOT_A_WORD = re.compile(
    rb"%[-#0-9.*l]*[dsuxXcfgizp]|\.(c|cc|cpp|h|hpp)$|\w\w [\w(]|\w->\w|\S [-+<>=!&|]+ \S|^!\w|^N?\d+[A-Za-z_]\w{3,}$"
)


def parse_dictionary(text: bytes) -> list[bytes]:
    lines = text.removeprefix(codecs.BOM_UTF8).splitlines()
    return [unescape(entry[1]) for line in lines if (entry := _ENTRY.fullmatch(line.strip()))]


def read_dictionary(path: Path) -> list[bytes]:
    return parse_dictionary(path.read_bytes()) if path.exists() else []


def add_words(path: Path, words: Iterable[bytes]) -> list[bytes]:
    """Gives those that were new. The file is left alone if none is, because a change restarts its fuzzer."""
    known = dict.fromkeys(read_dictionary(path))
    new = [word for word in dict.fromkeys(words) if word not in known and 0 < len(word) <= LONGEST_WORD]
    if new:
        _write(path, [*known, *new])
    return new


def remove_words(path: Path, words: list[bytes]) -> None:
    if not words:
        return
    if remaining := [word for word in read_dictionary(path) if word not in words]:
        _write(path, remaining)
    else:
        path.unlink(missing_ok=True)  # libFuzzer refuses an empty dictionary


def repository_dictionaries(folder: TaskFolder) -> list[list[bytes]]:
    paths = [folder.source / path for path in source_files(folder) if re.search(r"(?i)dict(ionary)?$", path.name)]
    return [words for path in paths if path.stat().st_size <= LARGEST_SAMPLE and (words := read_dictionary(path))]


def words_near(references: References, entries: list[str], others: list[str]) -> list[bytes]:
    """Strings and wide `switch` cases: first those that the `entries` lead to, and of those the nearest."""
    words: dict[bytes, None] = {}
    seen: set[Symbol] = set()
    for roots in (entries, others):
        for symbol, _ in references.reachable(roots):
            if symbol in seen or len(words) >= MOST_WORDS_FROM_CODE:
                continue
            # A function's strings and tables count as its own, so that a table of names cannot crowd out the rest.
            data = [symbol]
            seen.add(symbol)
            for holder in data:
                data += (found := [other for other in holder.mentions if other.content and other not in seen])
                seen.update(found)
            own = [word for datum in data for word in _words_in(datum)]
            words |= dict.fromkeys(own if len(own) <= MOST_WORDS_OF_A_SYMBOL else own[:: len(own) // WORDS_OF_A_TABLE])
    return list(words)


def integer_forms(value: int) -> list[bytes]:
    """How a number may appear in an input, at the smallest width that holds it."""
    width = next((width for width in (1, 2, 4) if -(1 << 8 * width - 1) <= value < 1 << 8 * width), 8)
    big = (value % (1 << 8 * width)).to_bytes(width, "big")
    return list(dict.fromkeys([big, big[::-1]]))


def _words_in(symbol: Symbol) -> Iterator[bytes]:
    if cases := symbol.switch_cases:
        # Narrow values are found by chance, and those near the top of a width are negative status codes.
        for value in cases if len(cases) <= LARGEST_SWITCH else []:
            if value > 0xFF and (value | 0xFF) + 1 not in (1 << 16, 1 << 32, 1 << 64):
                yield from integer_forms(value)
        return
    content = symbol.content.rstrip(b"\0")
    if _TEXT.fullmatch(content):
        if 2 <= len(content) <= 40 and not _NOT_A_WORD.search(content):
            yield content
    elif 2 <= len(content) <= 16 and content.count(0) * 2 < len(content) and not symbol.mentions:
        yield content  # may be a signature


def _write(path: Path, words: list[bytes]) -> None:
    escaped = (re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\x%02x" % byte[0][0], word) for word in words)
    write_atomically(path, b"".join(b'"%s"\n' % word for word in escaped))
