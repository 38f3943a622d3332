"""Makes one call's statements read as a person would write them, once their values are known."""

import re

NUMBER = r"-?\d[\w.+-]*"
DECLARATION = re.compile(r"(?P<type>[\w:<>, *]+?) ?\b(?P<name>\w+) = (?P<value>.*);")
CAST_OBJECT = re.compile(r"\((?P<type>[^()]+)\)(?P<object>object\d+)")
COPY = re.compile(r"fuzz_copy\((?P<bytes>\0\d+\0), (?P<size>\d+)\)")
BUFFER = re.compile(r"fuzz_buffer\((?P<size>\d+)\)")


def tidy(lines: list[str], is_c: bool, object_types: dict[str, str]) -> list[str]:
    """Data is still a numbered mark in `lines`, so no pattern here can match inside it."""
    tidied: list[str] = []
    rest = list(lines)
    while rest:
        line = rest.pop(0)
        declared = DECLARATION.fullmatch(line)
        name, value = (declared["name"], declared["value"]) if declared else ("", "")
        use = rf"(?<![\w.>:]){name}\b(?!\()"
        later = "\n".join(rest)
        if not declared or re.search(rf"&{name}\b(?!->)|(?<![\w.>*]){name} = ", later):
            tidied.append(line)
        elif name == "result" and not re.search(use, later):
            tidied.append(f"{value};")
        elif (cast := CAST_OBJECT.fullmatch(value)) and (is_c or object_types[cast["object"]] == cast["type"]):
            rest = [re.sub(use, cast["object"], each) for each in rest]
        elif (sized := COPY.fullmatch(value) or BUFFER.fullmatch(value)) and not re.search(rf"{use}(?!\.)", later):
            made = f"fuzz_heap_copy({sized['bytes']}, " if sized.re is COPY else "fuzz_zeroed("
            tidied.append(f"void *{name} = {made}{sized['size']});")
            rest = [re.sub(rf"{use}\.data", name, re.sub(rf"{use}\.size", sized["size"], each)) for each in rest]
        elif (
            name == "result"
            and rest
            and re.fullmatch(r"object\d+ = \([^()]+\)result;", rest[0])
            and later.count(name) == 1
        ):
            rest[0] = rest[0].replace(f"({declared['type'].strip()})", "").replace("result;", f"{value};")
        else:
            tidied.append(line)
    return [_without_needless_casts(line, is_c, object_types) for line in tidied]


def _without_needless_casts(line: str, is_c: bool, object_types: dict[str, str]) -> str:
    line = CAST_OBJECT.sub(
        lambda cast: cast["object"] if object_types[cast["object"]] == cast["type"] else cast[0], line
    )
    # In C++ a cast chooses among overloads.
    return re.sub(rf"\((?:size_t|int|unsigned int|long)\)({NUMBER})(?=[,);])|^\(void\)", r"\1", line) if is_c else line
