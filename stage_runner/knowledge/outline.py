"""The definitions in one file, as tree-sitter reads it with no preprocessor."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from tree_sitter import Node

from stage_runner.contracts.function import DefinitionKind
from stage_runner.contracts.library import Language
from stage_runner.knowledge.lexing import KEYWORDS, declared_name, items_at, masked, one_line, outer_groups
from stage_runner.knowledge.syntax import descendants, parse, text_of

TAGGED = {"struct_specifier", "union_specifier", "enum_specifier", "class_specifier"}
CONTAINERS = {
    "translation_unit", "linkage_specification", "declaration_list", "template_declaration", "ERROR",
    "compound_statement", "labeled_statement", "preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif",
}  # fmt: skip
MAX_HEAD_CHARACTERS = 4000
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\\\r?\n|[^\n])*", re.MULTILINE)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|ifdef|ifndef|elif|else|endif)\b([^\n]*)", re.MULTILINE)
_NAME_AT_END = re.compile(r"(?<![\w:~])((?:\w+(?:<[^<>()]*>)?::)*(?:operator\s*[^\w\s(]+|~?\w+))\s*$")
_ANNOTATION = re.compile(r"[A-Z_0-9]+|__(attribute|declspec|acquires|releases|must_hold|printf)\w*")
_CXX = re.compile(r"^\s*(namespace\b|template\s*<|class\s+\w+[^;]{0,200}\{)", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str  # qualified
    kind: DefinitionKind
    file: str
    line: int
    text: str  # a byte to a character
    is_tag: bool = False  # it is named as `struct NAME`
    unmet: int = 0  # how many of the #if conditions around it fail when no macro is defined

    @property
    def short_name(self) -> str:
        return self.name.rpartition("::")[2]

    @property
    def end_line(self) -> int:
        return self.line + self.text.count("\n")

    @cached_property
    def code(self) -> str:
        return masked(self.text)

    @cached_property
    def head(self) -> str:
        return self.code.partition("{")[0]

    @property
    def signature(self) -> str:
        return one_line(re.sub(r"(?m)^\s*#.*", "", self.head))

    @property
    def is_static(self) -> bool:
        return bool(re.search(r"\bstatic\b", self.head))

    @cached_property
    def parameters(self) -> list[str]:
        """Each as it is declared."""
        listed = items_at(self.head, self.head, named[1]) if (named := function_name(self.head)) else []
        if named and self.kind == "function" and (macro := re.match(r"\(\s*\w+\s*\)\s*\(", self.head[named[1] :])):
            listed = items_at(self.head, self.head, named[1] + macro.end() - 1)  # a macro makes its name
        return [each for each in listed if each != "void"]


def function_name(head: str) -> tuple[str, int] | None:
    """And where its parameters open. Macros before and after it look like calls too."""
    head = re.sub(r"(?m)^\s*#.*", lambda line: " " * len(line[0]), head[:MAX_HEAD_CHARACTERS])
    named = []
    for opening, closing in outer_groups(head):
        found = _NAME_AT_END.search(head[max(opening - 200, 0) : opening])
        if found and found[1] not in KEYWORDS and not head[opening + 1 :].lstrip().startswith("*"):
            named.append((re.sub(r"<[^<>]*>(?=::)", "", found[1]), opening))
        if re.match(r"\s*:(?!:)", head[closing + 1 :]):
            break
    plain = [each for each in named if not _ANNOTATION.fullmatch(each[0])]
    return (plain or named)[-1] if named else None


def language_of_text(file: str, text: str) -> Language:
    return "c" if file.endswith(".c") or (file.endswith((".h", ".inc")) and not _CXX.search(text)) else "c++"


class Outline:
    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        self.language = language_of_text(file, text)

    @cached_property
    def macros(self) -> list[Definition]:
        return [self._make(found[1], "macro", *found.span()) for found in _MACRO.finditer(self._code)]

    @cached_property
    def definitions(self) -> list[Definition]:
        code = _MACRO.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), self._code)
        found: list[Definition] = []
        pending = [(parse(code.encode("ascii", "replace"), self.language), "")]
        while pending:
            node, scope = pending.pop()
            members, inner_scope = self._members(node, scope)
            pending += [(member, inner_scope) for member in members]
            if node.type not in CONTAINERS and (node.type != "function_definition" or not members):
                found += self._defined_by(node, scope)
        return sorted([*found, *self.macros], key=lambda each: each.line)

    @cached_property
    def _code(self) -> str:
        return masked(self.text)

    def _members(self, node: Node, scope: str) -> tuple[list[Node], str]:
        if node.type in CONTAINERS:
            return node.named_children, scope
        tagged = node if node.type in TAGGED else node.child_by_field_name("type")
        holder = tagged if self.language == "c++" and tagged and tagged.type in TAGGED else node
        body = holder.child_by_field_name("body") or node.child_by_field_name("body")
        if body is None:
            return [], scope
        if node.type == "function_definition":
            # After a macro that the grammar cannot read, a whole namespace or class can pass for one function.
            head = self._code[node.start_byte : body.start_byte]
            if (scoped := re.search(r"\b(?:class|struct|namespace)\b[\w\s]*?(\w+)\s*(?::[^()]*)?$", head)) is None:
                return [], scope
            return body.named_children, f"{scope}{scoped[1]}::"
        name = text_of(holder.child_by_field_name("name"))
        members = [each for each in body.named_children if each.type != "field_declaration" or "{" in text_of(each)]
        return members, f"{scope}{name}::" if name else scope

    def _defined_by(self, node: Node, scope: str) -> Iterator[Definition]:
        start, end = node.start_byte, node.end_byte
        if node.parent and node.parent.type == "template_declaration":
            start = node.parent.start_byte
        if node.type == "function_definition":
            body = node.child_by_field_name("body")
            start = self._start_of_head(start)
            if body and (named := function_name(self._code[start : body.start_byte])):
                yield self._make(scope + named[0], "function", start, end)
            return
        tagged = node if node.type in TAGGED else node.child_by_field_name("type")
        if tagged and tagged.type in TAGGED and (body := tagged.child_by_field_name("body")):
            whole = self._make("", "type", start, end)
            if name := text_of(tagged.child_by_field_name("name")):
                yield replace(whole, name=scope + name, is_tag=True)
            for member in descendants(body, "enumerator") if tagged.type == "enum_specifier" else ():
                yield replace(whole, name=scope + text_of(member.child_by_field_name("name")))
        if node.type == "alias_declaration":
            yield self._make(scope + text_of(node.child_by_field_name("name")), "type", start, end)
        elif node.type in ("type_definition", "declaration"):
            yield from self._declared_by(node, scope)

    def _declared_by(self, node: Node, scope: str) -> Iterator[Definition]:
        start, end = self._start_of_head(node.start_byte), node.end_byte
        for declarator in node.children_by_field_name("declarator"):
            written = text_of(declarator).partition("=")[0]
            if node.type == "type_definition":
                name = declared_name(written if "(*" in written.replace(" ", "") else written.partition("(")[0])
                if node.has_error and (last := re.search(rf"\b{name}\s+(\w+)\s*;\s*$", self._code[start:end])):
                    name = name if last[1].startswith("__") and not name.startswith("__") else last[1]
                yield self._make(scope + name, "type", start, end)
            elif named := function_name(written):
                yield self._make(scope + named[0], "prototype", start, end)
            else:
                is_extern = re.match(r"\s*extern\b", self._code[start:end]) and "=" not in text_of(declarator)
                whole = self._code[start : declarator.start_byte] + written
                name = declared_name(whole if written.startswith("__") else written)
                yield self._make(scope + name, "prototype" if is_extern else "variable", start, end)

    def _start_of_head(self, start: int) -> int:
        """With an annotation in it, the grammar ends a declaration early and takes the rest for the definition."""
        before = self._code[max(start - 200, 0) : start]
        found = re.search(r"(?:\A|[;}\n])[ \t]*((?:static|extern|inline|const)\b[\w \t*]*\n?[\w \t*]*)\Z", before)
        found = found or re.search(r"(?:\A|\n)(\w[\w \t*()]*)\Z", before)
        return start - len(found[1]) if found else start

    def _make(self, name: str, kind: DefinitionKind, start: int, end: int) -> Definition:
        places, unmet = self._conditions
        line = bisect.bisect_right(self._line_starts, start)
        return Definition(
            name, kind, self.file, line, self.text[start:end], unmet=unmet[bisect.bisect_right(places, start) - 1]
        )

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    @cached_property
    def _conditions(self) -> tuple[list[int], list[int]]:
        places, unmet = [0], [0]
        stack: list[tuple[bool, bool]] = []  # whether this branch holds, and whether one before it did
        for found in _CONDITIONAL.finditer(self._code):
            word, condition = found[1], found[2].strip()
            taken = any(stack.pop()) if word in ("elif", "else", "endif") and stack else False
            if word != "endif":
                holds = word in ("ifndef", "else") or (word != "ifdef" and condition.startswith(("!", "1")))
                stack.append((holds and not taken, taken))
            places.append(found.start())
            unmet.append(sum(not holds for holds, _ in stack))
        return places, unmet
