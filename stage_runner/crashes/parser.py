"""Reads the reports of ASan, UBSan, LeakSanitizer and libFuzzer, symbolised or not."""

import re
from collections.abc import Iterator

from stage_runner.contracts.crashes import Family, Frame, Trace

# A target can print anything, so lines and stacks are cut before any pattern sees them.
MAX_LINE = 4000
MAX_FRAMES = 256

HEADLINE = re.compile(
    r"==\d+== ?ERROR: (?P<tool>\w+Sanitizer|libFuzzer): (?P<error>.*)|:\d+:\d+: runtime error: (?P<undefined>.*)"
    r"|<unknown>: runtime error: (?P<unplaced>.*)"
    r"|==\d+==AddressSanitizer: (?P<exhausted>hard rss limit exhausted.*)"
)
FRAME = re.compile(r"\s*#(\d{1,9}) 0x[0-9a-f]+ +(?:in )?(.*)")
MODULE = re.compile(r"\((/.*)\+0x([0-9a-f]{1,16})\)$")
LOCATION = re.compile(r":(\d{1,9})(?::(\d{1,9}))?$")
SUMMARY = re.compile(r"SUMMARY: \w+Sanitizer: ([A-Za-z][\w-]{0,60})")
ACCESS = re.compile(r"^(READ|WRITE) of size (\d{1,20})|caused by a (READ|WRITE) memory access")
SIZE = re.compile(r"malloc\((\d{1,20})\)|allocation size (0x[0-9a-f]{1,16})|irect leak of (\d{1,20}) byte")
REGION = re.compile(r"is located (\d+ bytes (?:before|after|inside of) (?:\S+ region|global variable '[^']*'))")
BLOCK = re.compile(r"region \[(0x[0-9a-f]{1,16}),(0x[0-9a-f]{1,16})\)|^(0x[0-9a-f]{1,16}) \((\d{1,20}) bytes\)")
VARIABLE = re.compile(r"\) ('[^']*')[^<]*<== Memory access at offset \d+ (.*) this variable")
FAULT_ADDRESS = re.compile(r"on unknown address (0x[0-9a-f]+)")
ASSERTION = re.compile(r"Assertion [`'].*' failed")
EXCEPTION = re.compile(r"terminate called after throwing an instance of '.*'")

LIBFUZZER_TYPES = {
    "deadly signal": "abort",
    "fuzz target exited": "exit",
    "fuzz target overwrites": "overwrites-const-input",
    "timeout": "timeout",
    "out-of-memory": "out-of-memory",
}
ASAN_ALIASES = {"ABRT": "abort", "ILL": "abort", "TRAP": "abort", "FPE": "integer-divide-by-zero"}
# UBSan names its check only when asked to, but its sentence is always there.
UBSAN_TYPES = {
    "signed integer overflow|negation of|division of": "signed-integer-overflow",
    "division by zero": "integer-divide-by-zero",
    "shift exponent|left shift of": "invalid-shift",
    "index -?[0-9]+ out of bounds": "out-of-bounds-index",
    ".* with insufficient space": "insufficient-object-size",
    ".* misaligned address": "misaligned-pointer-use",
    "null pointer passed as argument": "invalid-null-argument",
    "applying .* offset|pointer index expression|(addition|subtraction) of unsigned offset": "pointer-overflow",
    "(load of|store to|member access within|member call on|reference binding to) null": "null-dereference",
    ".* is outside the range of representable values": "float-cast-overflow",
    "load of value": "invalid-value-load",
    "execution reached": "unreachable-reached",
    "variable length array": "non-positive-vla-bound",
    "call to function": "function-type-mismatch",
}
UBSAN_MEMORY_TYPES = {"out-of-bounds-index", "insufficient-object-size", "null-dereference"}
FAMILIES: dict[str, Family] = {
    "abort": "abort",
    "assertion-failure": "abort",
    "uncaught-exception": "abort",
    "exit": "abort",
    "integer-divide-by-zero": "undefined",
    "memory-leak": "leak",
    "stack-overflow": "recursion",
    "timeout": "timeout",
    "out-of-memory": "out-of-memory",
    "allocation-size-too-big": "out-of-memory",
    "calloc-overflow": "out-of-memory",
    "reallocarray-overflow": "out-of-memory",
    "rss-limit-exceeded": "out-of-memory",
}
NEAR_NULL = 1 << 16  # Linux maps nothing below this


def parse_report(report: str) -> Trace:
    """The first error in `report`. Text with none gives the type `unparsed`."""
    lines = [line[:MAX_LINE] for line in report.split("\n")]
    start, headline = next(((i, m) for i, line in enumerate(lines) if (m := HEADLINE.search(line))), (0, None))
    if headline is None:
        last_words = next((line.strip() for line in reversed(lines) if line.strip()), "")
        return Trace(crash_type="unparsed", family="unparsed", message=last_words[:300])
    end = next((i for i in range(start, len(lines)) if lines[i].startswith("SUMMARY: ")), len(lines))
    body = lines[start : end + 1]
    prose = [line for line in body if not FRAME.match(line)]
    if headline["tool"]:
        trace = _name_error(headline["tool"], headline["error"], prose, lines[max(0, start - 8) : start])
    elif headline["exhausted"]:
        trace = Trace(crash_type="out-of-memory", family="out-of-memory", message=headline["exhausted"][:300])
    else:
        trace = _name_undefined(headline["undefined"] or headline["unplaced"] or "")
    _add_details(trace, prose)
    for position, (heading, frames) in enumerate(_stacks(body)):
        if "freed by thread" in heading:
            trace.freed = trace.freed or frames
        elif "allocated by thread" in heading or "located in stack of" in heading:
            trace.allocated = trace.allocated or frames
        elif position == 0:
            trace.stack = frames
    return trace


def _name_error(tool: str, error: str, prose: list[str], before: list[str]) -> Trace:
    message = re.split(r" on (?:unknown )?(?:address )?0x| \(pc | in thread T| \(thread T", error)[0]
    if tool == "LeakSanitizer":
        crash_type = "memory-leak"
    elif tool == "libFuzzer":
        crash_type = next((name for words, name in LIBFUZZER_TYPES.items() if error.startswith(words)), "abort")
    else:
        named = _search(SUMMARY, prose) or re.search(r"(?:attempting )?([\w-]{1,60})", error)
        crash_type = ASAN_ALIASES.get(named[1], named[1].lower()) if named else "unknown-crash"
    if crash_type == "segv" and (address := FAULT_ADDRESS.search(error)) and int(address[1], 16) < NEAR_NULL:
        crash_type = "null-dereference"
    if crash_type == "abort":
        if last_words := _search(ASSERTION, before):
            crash_type, message = "assertion-failure", last_words[0]
        elif last_words := _search(EXCEPTION, before):
            crash_type, message = "uncaught-exception", last_words[0]
    return Trace(crash_type=crash_type, family=FAMILIES.get(crash_type, "memory"), message=message.strip()[:300])


def _name_undefined(message: str) -> Trace:
    crash_type = next((name for words, name in UBSAN_TYPES.items() if re.match(words, message)), "undefined-behavior")
    family: Family = "memory" if crash_type in UBSAN_MEMORY_TYPES else "undefined"
    return Trace(crash_type=crash_type, family=family, message=message.strip()[:300])


def _add_details(trace: Trace, prose: list[str]) -> None:
    if access := _search(ACCESS, prose):
        trace.access = "read" if (access[1] or access[3]) == "READ" else "write"
        trace.size = int(access[2]) if access[2] else None
    elif size := _search(SIZE, prose):
        trace.size = int(size[2], 16) if size[2] else int(size[1] or size[3])
    if block := _search(BLOCK, prose):
        start = int(block[1] or block[3], 16)
        trace.block = (start, int(block[2], 16) if block[2] else start + int(block[4]))
    regions = [match[1] for line in prose if (match := REGION.search(line))]
    if variable := _search(VARIABLE, prose):
        trace.region = f"{variable[2]} the local variable {variable[1]}"
    elif regions:
        # An address between two globals is described against both; the nearer one was overrun.
        trace.region = min(regions, key=lambda region: float(region.split()[0]))


def _search(pattern: re.Pattern[str], lines: list[str]) -> re.Match[str] | None:
    return next((match for line in lines if (match := pattern.search(line))), None)


def _stacks(lines: list[str]) -> Iterator[tuple[str, list[Frame]]]:
    """Each stack, with the line that introduces it."""
    heading = ""
    frames: list[Frame] = []
    for line in lines:
        match = FRAME.match(line)
        if frames and (match is None or match[1] == "0"):
            yield heading, frames
            frames = []
        if match is None:
            heading = line
        elif len(frames) < MAX_FRAMES:
            frames.append(_frame(match[2]))
    if frames:
        yield heading, frames


def _frame(text: str) -> Frame:
    text = text.partition(" (BuildId:")[0].strip()
    if module := MODULE.search(text):
        return Frame(function=text[: module.start()].strip(), module=module[1], offset=int(module[2], 16))
    line = column = 0
    if location := LOCATION.search(text):
        text, line, column = text[: location.start()], int(location[1]), int(location[2] or 0)
    # Both a C++ function and a path may hold spaces, so an absolute path is found by its first slash.
    function, slash, path = text.partition(" /")
    if slash:
        return Frame(function=function, file=f"/{path}", line=line, column=column)
    function, _, path = text.rpartition(" ")
    return Frame(function=function, file=path, line=line, column=column) if function else Frame(function=path)
