"""What a piece is, apart from where it lies: two pieces with equal signatures do the same."""

import re
from collections.abc import Callable, Hashable

from stage_runner.livepatch.elf import Section, Symbol
from stage_runner.livepatch.objects import tables
from stage_runner.livepatch.objects.pieces import Piece, Reference, Span

Naming = Callable[[Piece], Hashable]

COUNTED = re.compile(r"__UNIQUE_ID_|__BTF_ID__|__initcall_")
NESTING = 3  # a debug descriptor's function name is two deep


def stem(piece: Piece) -> str:
    """Its name without the numbers that the compiler and the preprocessor hand out as they go."""
    if piece.is_function:
        return piece.name
    return re.sub(r"_?\d+(?=_|\.|$)|\." if COUNTED.match(piece.name) else r"\.\d+$", "", piece.name)


def is_numbered(piece: Piece) -> bool:
    return stem(piece) != piece.name


def is_constant(piece: Piece) -> bool:
    """Nothing but its bytes tells it from another: a string, a function's name, a switch turned into a table."""
    return piece.is_literal or (is_numbered(piece) and not piece.is_writable and not piece.spans[0].references)


def signature(piece: Piece, naming: Naming) -> Hashable:
    def references(listed: list[Reference]) -> Hashable:
        return tuple((each.offset, each.type, target(each, piece, naming)) for each in listed)

    def entries(span: Span) -> Hashable:
        return tuple(
            (each.table.name, tables.without_line(each.table.name, each.data), references(each.references))
            for each in span.entries
        )

    return tuple((span.section.name, span.data, references(span.references), entries(span)) for span in piece.spans)


def target(reference: Reference, owner: Piece | None, naming: Naming) -> Hashable:
    match aim := reference.target:
        case Span():
            assert owner
            return "own", owner.spans.index(aim), reference.addend
        case Symbol():
            return "elsewhere", aim.name, reference.addend
        case Section():
            return "unnamed", aim.name, reference.addend
    return "here", aim.spans[0].data if is_constant(aim) else naming(aim), reference.addend


def by_content(piece: Piece, depth: int = NESTING) -> Hashable:
    """A naming for before the numbered variables are paired. It stops at a depth, since some point to themselves."""
    if not is_numbered(piece) or not depth:
        return stem(piece)
    return stem(piece), signature(piece, lambda inner: by_content(inner, depth - 1))
