"""Which integer parameter gives the size of which pointer."""

from collections.abc import Container

from stage_runner.contracts.api import CType, Variable
from stage_runner.synthesis import words
from stage_runner.synthesis.words import words_of

COUNT_WORDS = {"n", "num", "count", "nmemb", "cnt", "number"}
# Through a pointer, a mere number or count is more often something that the call reports.
SURE_SIZE = words.Vocabulary("bytes nbytes capacity cap avail", run_on="len length size sz")
TEXT_UNITS = words.Vocabulary("byte char chars characters str string text max")
SOURCE = words.Vocabulary("src source in input data", run_on="buf buffer")


def is_bytes(ctype: CType | None) -> bool:
    return bool(ctype and (ctype.kind == "void" or (ctype.kind == "int" and ctype.size == 1)))


def is_character(ctype: CType) -> bool:
    return ctype.name == "char" or (ctype.size == 1 and any("char" in alias.lower() for alias in ctype.aliases))


def count_beside(params: list[Variable], position: int, taken: Container[int]) -> int | None:
    """The number of elements of an array."""
    beside = (at for at in (position + 1, position - 1) if 0 <= at < len(params) and at not in taken)
    counts = (at for at in beside if params[at].type.kind == "int" and COUNT_WORDS & set(words_of(params[at].name)))
    return next(counts, None)


def counts_something_else(name: str, string: str) -> bool:
    """As `nArg` does beside the string `zName`, unlike `n`, `nByte` and `nName`."""
    counted = [word for word in words_of(name) if word not in COUNT_WORDS and word not in words_of(string)]
    return name not in SURE_SIZE and any(word not in TEXT_UNITS and word not in SOURCE for word in counted)


def length_of(params: list[Variable], position: int, taken: Container[int]) -> int | None:
    """Named alike if there is one; else the nearest, with nothing but other buffers and lengths in between."""
    pointer = params[position]
    assert pointer.type.target
    free = [at for at, param in enumerate(params) if _is_length(param) and at not in taken]
    free = [at for at in free if not _is_anothers(params[at], pointer, params)]
    if named := [at for at in free if params[at].name.lower().startswith(pointer.name.lower()[:4])]:
        return named[0]
    near = [
        at
        for at in free
        if at > position
        and all(each.type.points_to("int", "void") or _is_length(each) for each in params[position + 1 : at])
    ]
    is_string = is_character(pointer.type.target) and pointer.name not in SOURCE
    if not pointer.type.target.const:
        near.sort(key=lambda at: params[at].name not in words.CAPACITY)
    elif near:
        inputs = [at for at in near if params[at].name not in words.OUTPUT and params[at].name not in words.CAPACITY]
        others = [each for each in params[position + 1 : near[0]] if is_bytes(each.type.target)]
        # A string does not take the length of a buffer that follows it, nor a length that the call reports.
        spare = len(near) > len(others) and params[near[0]].type.kind == "int"
        near = [] if is_string and not spare else inputs or (near if not others else [])
    before = [position - 1] if position - 1 in free and not is_string else []
    return next(iter(near + before), None)


def _is_anothers(length: Variable, pointer: Variable, params: list[Variable]) -> bool:
    owners = [each for each in params if is_bytes(each.type.target) and is_named_for(length, each)]
    return bool(owners) and pointer not in owners


def is_named_for(length: Variable, pointer: Variable) -> bool:
    return set(words_of(pointer.name)) < set(words_of(length.name))


def _is_length(param: Variable) -> bool:
    number = param.type.points_to("int") or param.type
    unnamed_size = param.name.startswith("arg") and "size_t" in number.aliases
    names = SURE_SIZE if number is not param.type else words.SIZE
    return number.kind == "int" and number.size > 1 and (param.name in names or unnamed_size)
