"""What function bodies say of their parameters: which may be null, and what is asserted of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from stage_runner.contracts.api import Api, Function
from stage_runner.contracts.library import Language
from stage_runner.knowledge.syntax import call_arguments, descendants, find_all, parse, text_of

# The preprocessor is given an assert.h that leaves this marker, with the condition as it was written.
ASSERT_MARKER = "harrow_asserts"
ASSERT_HEADER = f"#undef assert\n#define assert(...) {ASSERT_MARKER}(#__VA_ARGS__)\n"

NULL = r"(?:NULL|nullptr|__null|0\b|\(\(void ?\*\) ?0\))"
BRANCHING = {"if_statement", "for_statement", "while_statement", "switch_statement", "for_range_loop"}
ALWAYS_KNOWN = {"NULL", "nullptr", "true", "false", "sizeof"}
IDENTIFIER = re.compile(r"(->|\.)?\s*\b([A-Za-z_]\w*)")
MAX_CALL_DEPTH = 4


@dataclass(frozen=True)
class Body:
    params: list[str]
    node: Node
    file: str


def read_bodies(preprocessed: bytes, language: Language, file: str) -> dict[tuple[str, int], Body]:
    """By name (with its class, for a method) and number of parameters."""
    bodies = {}
    for definition in find_all(preprocessed, language, "function_definition"):
        declarator = next(descendants(definition, "function_declarator"), None)
        body = definition.child_by_field_name("body")
        if declarator and body:
            parameters = declarator.child_by_field_name("parameters")
            declared = [p for p in parameters.named_children if text_of(p) != "void"] if parameters else []
            names = [text_of(next(descendants(p, "identifier"), None)) for p in declared if "parameter_d" in p.type]
            name = text_of(declarator.child_by_field_name("declarator")).strip("() ")
            bodies[_key(name, len(names))] = Body(names, body, file)
    return bodies


def null_test(name: str) -> str:
    """A pattern for the ways in which a pointer is tested."""
    alone = rf"(?<![\w>.*&]){name}\b(?! ?[-\[.(])"
    tests = (rf"{alone} ?[!=]= ?{NULL}", rf"{NULL} ?[!=]= ?{alone}", rf"! ?{alone}", rf"{alone} ?(&&|\?)")
    return "|".join([*tests, rf"\bif ?\(? ?{name}\b(?! ?[-\[.(<>!=])"])


def _key(name: str, params: int) -> tuple[str, int]:
    return "::".join(name.split("::")[-2:]), params


class BodyFacts:
    def __init__(self, bodies: dict[tuple[str, int], Body], api: Api, macros: set[str]) -> None:
        self.bodies = bodies
        self.public = ALWAYS_KNOWN | macros | set(api.integers) | {function.name for function in api.functions}
        self.api = api

    def describe(self, function: Function) -> None:
        offset = function.kind == "method"
        count = len(function.params) - offset
        body = self.bodies.get(_key(function.name, count)) or self.bodies.get((function.short_name, count))
        if not body:
            return
        function.file = body.file
        for position, param in enumerate(function.params[offset:]):
            if param.name == f"arg{position}" and body.params[position]:
                param.name = body.params[position]
            param.null_checked = param.type.kind == "pointer" and self._checks_null(body, position, MAX_CALL_DEPTH)
        positions = {name: f"${position + offset}" for position, name in enumerate(body.params)}
        for condition in dict.fromkeys(self._asserted(body, positions, MAX_CALL_DEPTH)):
            if plain := re.fullmatch(rf"\$(\d+)( ?!= ?{NULL})?", condition):
                function.params[int(plain[1])].null_checked = False
            if self._is_public(condition, function) and not (plain and function.params[int(plain[1])].type.target):
                function.preconditions.append(condition)

    def _checks_null(self, body: Body, position: int, depth: int) -> bool:
        name = body.params[position]
        if not name:
            return False
        text = re.sub(rf'{ASSERT_MARKER}\("[^;]*;', "", text_of(body.node))
        text = re.sub(rf"(?<![\w)])\(+ ?{name} ?\)", name, " ".join(text.split()))
        if re.search(null_test(name), text):
            return True
        if depth == 0 or re.search(rf"\b{name} ?(->|\[)|\* ?{name}\b", text):
            return False
        return any(
            self._checks_null(callee, arguments.index(name), depth - 1)
            for callee, arguments in self._callees(body.node)
            if name in arguments
        )

    def _callees(self, node: Node) -> Iterator[tuple[Body, list[str]]]:
        for call in descendants(node, "call_expression", nested=True):
            arguments = [text_of(argument) for argument in call_arguments(call)]
            if callee := self.bodies.get((text_of(call.child_by_field_name("function")), len(arguments))):
                yield callee, arguments

    def _asserted(self, body: Body, positions: dict[str, str], depth: int) -> Iterator[str]:
        """Conditions that every call meets on its way in, with `$N` for the public function's parameters."""
        for statement in body.node.named_children:
            certain = statement.child_by_field_name("condition") if statement.type in BRANCHING else statement
            if certain is None:
                continue
            texts = re.findall(rf'{ASSERT_MARKER}\("([^"\\]*)"\)', text_of(certain))
            nodes = [certain, *(parse(f"int x = {text};".encode("latin-1"), "c") for text in texts)]
            for callee, arguments in (found for node in nodes for found in self._callees(node)) if depth else ():
                passed = {p: positions[a] for p, a in zip(callee.params, arguments, strict=True) if a in positions}
                yield from self._asserted(callee, passed, depth - 1) if passed else ()
            for text in texts:
                yield IDENTIFIER.sub(lambda m: m[0] if m[1] else m[0].replace(m[2], positions.get(m[2], m[2])), text)
            if statement.type in BRANCHING and re.search(r"\b(return|goto)\b", text_of(statement)):
                return

    def _is_public(self, condition: str, function: Function) -> bool:
        targets = (param.type.points_to("record") for param in function.params)
        fields = {field.name for target in targets if target for field in self.api.records[target.name].fields}
        return "$" in condition and all(
            name in (fields if access else self.public) for access, name in IDENTIFIER.findall(condition)
        )
