"""What a function's own text and its callers show of each parameter. Every rule carries the line that it rests on."""

import re
from collections.abc import Iterator

from stage_runner.contracts.function import CallSite, Parameter, Rule
from stage_runner.knowledge.bodies import NULL, null_test
from stage_runner.knowledge.lexing import declared_name, listed_at, one_line
from stage_runner.knowledge.outline import Definition

MAX_RULES_OF_A_KIND = 6
MAX_EVIDENCE_CHARACTERS = 200
_ASSERTION = re.compile(r"\b\w*(?:assert|ASSERT|Assert)\w*\s*\(")
_CAST = r"(?:\([\w\s*]+\)\s*)?"
_STRING_FUNCTION = r"\w*(?:str(?:len|cmp|casecmp|chr|rchr|str|dup|spn|cspn|pbrk|to[a-z]+)|ato[ilf]|sscanf)"
_ASSIGNED = r"\s*[-+|&^]?=(?!=)"
_CONSTANT = r"-?\d\w*|[A-Z][A-Z_0-9]+\b"


def describe_parameters(
    function: Definition, declared: list[tuple[str, str]] | None, sites: list[CallSite]
) -> list[Parameter]:
    """`declared` has each one's name and type, where a compiler has given them."""
    if declared is None:
        names = [declared_name(each) for each in function.parameters]
        declared = [
            (name, one_line(re.sub(rf"\b{name}\b(?!.*\b{name}\b)", "", text)) if name else text)
            for name, text in zip(names, function.parameters, strict=True)
        ]
    body = _Body(function, [name for name, _ in declared if name])
    parameters = []
    for position, (name, spelling) in enumerate(declared):
        rules = [*(body.rules_of(name, spelling) if name else ()), *_passed(position, len(declared), sites)]
        parameters.append(Parameter(name=name or f"arg{position}", type=spelling, rules=rules))
    return parameters


def _passed(position: int, count: int, sites: list[CallSite]) -> Iterator[Rule]:
    first: dict[str, CallSite] = {}
    for site in sites:
        if site.arguments and len(site.arguments) >= count:
            first.setdefault(site.arguments[position], site)
    for value, site in list(first.items())[:MAX_RULES_OF_A_KIND]:
        call = f"{site.callee}({', '.join(site.arguments or [])})"[:MAX_EVIDENCE_CHARACTERS]
        text = f"{site.caller} passes `{value}`"
        yield Rule(kind="passed", text=text, other=value, file=site.file, line=site.line, evidence=call)


class _Body:
    def __init__(self, function: Definition, names: list[str]) -> None:
        self.function, self.names = function, names
        code = " " * len(function.head) + function.code[len(function.head) :]
        self.assertions = [
            spans[0] for found in _ASSERTION.finditer(code) if (spans := listed_at(code, found.end() - 1))
        ]
        for start, end in self.assertions:
            code = code[:start] + " " * (end - start) + code[end:]
        self.code = code

    def rules_of(self, name: str, spelling: str) -> Iterator[Rule]:
        alone = rf"(?<![\w.>]){name}\b"
        for start, end in self.assertions:
            if re.search(alone, self.function.code[start:end]):
                condition = one_line(self.function.text[start:end])
                yield self._rule("asserted", f"`{condition}` is asserted", start, condition)
        is_pointer = "*" in spelling or "[" in spelling or re.search(rf"{alone}\s*(->|\[)", self.code)
        if is_pointer:
            yield from self._pointer_rules(name, alone, spelling)
            return
        compared = rf"{alone}\s*(?:[<>]=?|[!=]=)\s*(?:{_CONSTANT})"
        tests = {one_line(found[0]): found.start() for found in re.finditer(compared, self.code)}
        for test, at in list(tests.items())[:MAX_RULES_OF_A_KIND]:
            yield self._rule("compared", f"it tests `{test}`", at, test)

    def _pointer_rules(self, name: str, alone: str, spelling: str) -> Iterator[Rule]:
        read = rf"(?<![\w)\]])\s*\*\s*{name}\b"
        if tested := self._find("nullable", "may be null: it is tested", null_test(name)):
            yield from tested
        else:
            yield from self._find("not_null", "must not be null: it is used untested", rf"{alone}\s*(->|\[)|{read}")
        if spelling.count("*") > 1:
            used = rf"\*\s*\*\s*{name}\b|\(\s*\*\s*{name}\s*\)\s*(\[|\+\+|->)|\*\s*{name}\b(?!\s*=[^=])"
            yield from self._find("cursor", "points to a pointer that the function reads", used)
        element = rf"(?:{read}(?:\+\+)?|{alone}\s*\[[^]]*\])"
        terminator = (
            rf"\b{_STRING_FUNCTION}\s*\((?:[^;(),]*,)?\s*{_CAST}{name}\s*[,)]|{element}\s*[!=]=\s*'\\0'|"
            rf"(?:\bwhile\s*\(|;|&&){element}\s*(?:\)|;|&&|!=\s*{NULL})"
        )
        if "char" in spelling.lower() or "8" in spelling:
            yield from self._find("string", "is read up to a terminator", terminator)
        stepped = rf"{alone}\s*(?:\[(?!\s*0\s*\])|\+)|\+\+\s*{name}\b(?!\s*->)"
        yield from self._find("array", "points to several elements", stepped)
        for other in self.names:
            if other != name and (
                found := self._find("length", f"has `{other}` elements", _bounds(name, other), other)
            ):
                yield from found
                break
        filled = rf"\b\w*(?:mem(?:cpy|set|move)|strn?cpy|sn?printf)\s*\(\s*{_CAST}{name}\b(?!\s*->)"
        yield from self._find("written", "is written to", rf"{element}{_ASSIGNED}|{filled}")
        yield from self._find(
            "freed", "is freed", rf"\b(?:\w*free\w*\s*\(\s*{_CAST}{name}\s*\)|\w*realloc\s*\(\s*{name}\s*,)"
        )
        if "void" in spelling and (cast := re.search(rf"([\w ]+\*)\s*(?:\w+\s*=\s*|\)\s*){name}\b", self.code)):
            yield self._rule("cast", f"is taken for `{one_line(cast[1])}`", cast.end(), one_line(cast[1]))

    def _find(self, kind: str, text: str, pattern: str, other: str = "") -> list[Rule]:
        found = re.search(pattern, self.code)
        return [self._rule(kind, text, found.end() - 1, other)] if found else []

    def _rule(self, kind: str, text: str, at: int, other: str) -> Rule:
        row = self.function.text.count("\n", 0, at)
        evidence = self.function.text.split("\n")[row].strip()[:MAX_EVIDENCE_CHARACTERS]
        place = {"file": self.function.file, "line": self.function.line + row}
        return Rule.model_validate({"kind": kind, "text": text, "other": other, "evidence": evidence, **place})


def _bounds(pointer: str, count: str) -> str:
    """An index that stays below the count, a block of that size, or the end that the count gives."""
    between = r"[\s\S]{0,600}?"
    return (
        rf"\b(\w+)\s*<\s*{_CAST}{count}\b{between}(?<![\w.>]){pointer}\s*(?:\[\s*\1\b|\+\s*\1\b)|"
        rf"\bmem(?:cpy|move|cmp|chr|set)\s*\((?:[^;,]*,)?\s*{_CAST}{pointer}\s*,(?:[^;,]*,)?\s*{count}\s*\)|"
        rf"(?i:end|limit|last|stop)\w*\s*=\s*{_CAST}{pointer}\s*\+\s*{count}\b|\b{pointer}\s*\[\s*{count}\s*-\s*1\s*\]"
    )
