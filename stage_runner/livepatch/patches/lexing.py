"""Just enough of C to tell comments from code, and one declaration from the next."""

import re

COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)


def without_comments(text: str) -> str:
    return COMMENT_OR_STRING.sub(lambda found: " " if found[0].startswith("/") else found[0], text)


def lines_inside_comments(text: str) -> set[int]:
    """From 0, those that begin in the middle of a comment."""
    inside: set[int] = set()
    line = offset = 0
    for found in COMMENT_OR_STRING.finditer(text):
        line += text.count("\n", offset, found.start())
        offset = found.start()
        inside.update(range(line + 1, line + 1 + found[0].count("\n")))
    return inside


def declarations(text: str) -> list[str]:
    """What stands at the top level, directives included, with its white space evened out."""
    found, pending, depth = [], [], 0
    for line in without_comments(text.replace("\\\n", " ")).split("\n"):
        if not (line := " ".join(line.split())):
            continue
        pending.append(line)
        code = "" if line.startswith("#") else COMMENT_OR_STRING.sub("", line)
        depth += code.count("{") - code.count("}")
        if not depth and (code.endswith((";", "}")) or (line.startswith("#") and len(pending) == 1)):
            found.append(" ".join(pending))
            pending = []
    return [*found, " ".join(pending)]
