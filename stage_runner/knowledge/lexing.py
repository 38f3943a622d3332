"""Reading C text that has not been preprocessed, where a macro can defeat any grammar."""

import re
from collections.abc import Iterator

_COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?(?:\*/|\Z)|//(?:\\\r?\n|[^\n])*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n]){1,8}'""", re.DOTALL
)
_BRACKET_OR_COMMA = re.compile(r"[][(){},]")
_NOT_NEWLINE = re.compile(r"[^\n]")
KEYWORDS = frozenset(
    "auto bool break case catch char class const constexpr continue default defined delete do double else enum "  # noqa: SIM905
    "extern false float for goto if inline int long namespace new noexcept nullptr register restrict return short "
    "signed sizeof static struct switch template this throw true try typedef typename typeof union unsigned using "
    "void volatile while".split()
)


def masked(text: str) -> str:
    """The same length and lines, with comments blank and string literals empty."""

    def mask(found: re.Match[str]) -> str:
        if found[0][0] == "'":
            return found[0] if re.fullmatch(r"'\\?0'", found[0]) else "'" + "?" * (len(found[0]) - 2) + "'"
        blank = _NOT_NEWLINE.sub(" ", found[0]) if "\n" in found[0] else " " * len(found[0])
        return f'"{blank[2:]}"' if found[0][0] == '"' else blank

    return _COMMENT_OR_LITERAL.sub(mask, text)


def string_literals(text: str) -> list[str]:
    return [found[1:-1] for found in _COMMENT_OR_LITERAL.findall(text) if found[0] == '"']


def listed_at(code: str, opening: int) -> list[tuple[int, int]]:
    """The spans of the items in the brackets that open there. The last ends at the closing one; none if none does."""
    spans, depth, start = [], 0, opening + 1
    for found in _BRACKET_OR_COMMA.finditer(code, opening):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if depth == 0 or (depth == 1 and found[0] == ","):
            spans.append((start, found.start()))
            start = found.end()
        if depth == 0:
            return spans
    return []


def items_at(text: str, code: str, opening: int) -> list[str]:
    """Found in `code`, which is `text` masked."""
    return [item for start, end in listed_at(code, opening) if (item := one_line(text[start:end]))]


def outer_groups(code: str) -> Iterator[tuple[int, int]]:
    """Where each outermost pair of parentheses opens and closes."""
    at = 0
    while (opening := code.find("(", at)) >= 0 and (spans := listed_at(code, opening)):
        at = spans[-1][1]
        yield opening, at


def one_line(text: str) -> str:
    return " ".join(_COMMENT_OR_LITERAL.sub(lambda found: " " if found[0][0] == "/" else found[0], text).split())


def declared_name(declaration: str) -> str:
    """Of a parameter or a variable. Empty for one that has only a type."""
    if inner := re.search(r"\(\s*(?:\w+\s+)?[*&]+\s*(?:const\s+)?(\w+)", declaration):
        return inner[1]
    bare = re.sub(r"\[[^]]*\]|=.*|\b__\w+\s*\(.*", " ", declaration, flags=re.DOTALL).rstrip()
    names = re.findall(r"[A-Za-z_]\w*", bare)
    # An annotation such as __unused may follow the name.
    while len(names) > 2 and names[-1].startswith("__") and not re.search(rf"[*&]\s*{names[-1]}\b", bare):
        names.pop()
    return names[-1] if names and names[-1] not in KEYWORDS and not bare.endswith(("*", "&")) else ""
