"""Inputs that are written inside other files: literals in tests and examples, and blocks in documents."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.seeds.samples import is_among_tests, source_files
from stage_runner.toolchain.sources import is_header, language_of

LARGEST_FILE = 2 << 20
MOST_BYTES_READ = 8 << 20
MOST_LINES_OF_A_FILE = 200

STRING = rb'"(?:\\.|[^"\\\n])*"'
CHARACTER = rb"'(?:\\[^'\n]{0,4}'?|[^'\\\n])'"
_COMMENT = rb"/\*.*?(?:\*/|\Z)|//[^\n]*"
_BYTE = rb"(?:0[xX][0-9a-fA-F]{1,2}\b|\d{1,3}\b|" + CHARACTER + rb")"
_GAP = rb"(?:\s|\\\r?\n|" + _COMMENT + rb")*+"
_TOKEN = re.compile(
    _COMMENT + rb"|#[ \t]*include[^\n]*|" + CHARACTER
    + rb'|R"(?P<mark>\w{0,16})\((?P<raw>.*?)(?:\)(?P=mark)"|\Z)'
    + rb"|(?P<strings>(?:" + STRING + _GAP + rb")++)"
    + rb"|\{(?P<array>(?:" + _GAP + _BYTE + _GAP + rb",?)++)" + _GAP + rb"\}"
    + rb'|"[^\n]*',  # one that never ends
    re.DOTALL,
)  # fmt: skip
_STRING_PART = re.compile(_COMMENT + rb"|(" + STRING + rb")", re.DOTALL)
_ARRAY_PART = re.compile(_COMMENT + rb"|(" + _BYTE + rb")", re.DOTALL)
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|u([0-9a-fA-F]{4})|\r?\n|(.))", re.DOTALL)
_CONTROL = dict(zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))
_FENCE = re.compile(rb"^ {0,3}(`{3,}+|~{3,}+)[^\n`]*\n(.*?)(?:^ {0,3}\1|\Z)", re.DOTALL | re.MULTILINE)
# What test files put between an input and its expected output, or between two cases.
_DIVIDER = re.compile(rb"^(?:\.|-{3,}|={3,}|%%+)[ \t]*\n", re.MULTILINE)
_DOCUMENTS = (".md", ".markdown", ".txt", ".rst", ".adoc")
_CASE_LISTS = (".txt", ".dat", ".tsv", ".lst", ".list", ".cases")


@dataclass(frozen=True)
class Example:
    data: bytes
    context: bytes  # the code around it, which tends to name the function that it is meant for


def find_examples(folder: TaskFolder) -> list[Example]:
    found: dict[bytes, bytes] = {}
    budget = MOST_BYTES_READ
    for relative in source_files(folder):
        is_code = bool(language_of(relative) or is_header(relative))
        wanted = is_among_tests(relative) if is_code else relative.suffix.lower() in _DOCUMENTS + _CASE_LISTS
        path = folder.source / relative
        if not wanted or relative.name == "CMakeLists.txt" or (size := path.stat().st_size) > min(LARGEST_FILE, budget):
            continue
        budget -= size
        text = path.read_bytes().replace(b"\r\n", b"\n")
        for example in literals_in(text) if is_code else _in_document(relative, text):
            if example.data and len(known := found.get(example.data, b"")) < 2000:
                found[example.data] = known + example.context
    return [Example(data, context) for data, context in found.items()]


def literals_in(code: bytes) -> Iterator[Example]:
    """The strings and byte arrays of C or C++ code. No parser is needed, and test macros would confuse one."""
    for token in _TOKEN.finditer(code):
        if token["strings"]:
            data = b"".join(unescape(part[1:-1]) for part in _STRING_PART.findall(token["strings"]))
        elif token["array"]:
            data = b"".join(_byte(part) for part in _ARRAY_PART.findall(token["array"]) if part)
        elif not (data := token["raw"]):
            continue
        yield Example(data, code[max(token.start() - 80, 0) : token.start()] + code[token.end() : token.end() + 240])


def unescape(text: bytes) -> bytes:
    """The bytes that the inside of a C string or character literal stands for."""

    def replacement(escape: re.Match[bytes]) -> bytes:
        hexadecimal, octal, code_point, other = escape.groups()
        if hexadecimal or octal:
            return bytes([int(hexadecimal, 16) if hexadecimal else int(octal, 8) & 0xFF])
        if code_point:
            return chr(int(code_point, 16)).encode(errors="surrogatepass")
        return bytes([_CONTROL.get(other[0], other[0])]) if other else b""

    return _ESCAPE.sub(replacement, text)


def _byte(text: bytes) -> bytes:
    if text.startswith(b"'"):
        return unescape(text[1:-1])
    return bytes([int(text, 16 if text[1:2] in (b"x", b"X") else 10) & 0xFF])


def _in_document(relative: Path, text: bytes) -> Iterator[Example]:
    blocks = [fence[2] for fence in _FENCE.finditer(text)]
    if not blocks and relative.suffix.lower() in _CASE_LISTS and is_among_tests(relative):
        blocks = text.split(b"\n\n")[:MOST_LINES_OF_A_FILE] + text.splitlines()[:MOST_LINES_OF_A_FILE]
    for block in blocks:
        if b");" in block:
            yield from literals_in(block)
        for part in _DIVIDER.split(block):
            yield Example(part, b"")
