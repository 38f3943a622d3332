"""A compiler's or linker's output, boiled down to what it takes to repair the source."""

import re

MAX_ERRORS = 6
MAX_LINES_OF_AN_ERROR = 6
MAX_LINE_LENGTH = 240
_DIAGNOSTIC = re.compile(r"^\S.*?\b(?P<kind>error|warning|note): (?P<message>.*)")
_NOISE = re.compile(r"^In file included from|^\d+ (error|warning)s? .*generated|^[\s|^~]*$|^>>> +\S*\.o:")
_CONSEQUENCE = re.compile(r"linker command failed|too many errors emitted")


def first_complaint(errors: str) -> str:
    """Of what `boil_down` gives, without its place."""
    return errors.partition("\n")[0].rpartition("error: ")[2]


def boil_down(log: str) -> str:
    """The first distinct errors, each with its line of source and its first notes. Warnings are left out."""
    errors: dict[str, list[str]] = {}
    current: list[str] = []
    for line in log.splitlines():
        line = line[:MAX_LINE_LENGTH]
        found = _DIAGNOSTIC.match(line)
        if found and found["kind"] != "note":
            current = []
            if found["kind"] == "error" and not _CONSEQUENCE.search(line):
                errors.setdefault(found["message"], current)
        if not _NOISE.match(line):
            current.append(line)
    if not errors:
        return log.strip()[-MAX_LINES_OF_AN_ERROR * MAX_LINE_LENGTH :]
    shown = ["\n".join(lines[:MAX_LINES_OF_AN_ERROR]) for lines in errors.values()]
    more = [f"... and {len(shown) - MAX_ERRORS} more errors"] * (len(shown) > MAX_ERRORS)
    return "\n".join(shown[:MAX_ERRORS] + more)
