"""What the source text says about the function that a frame lies in."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from tree_sitter import Node

from stage_runner.knowledge.syntax import parse

LOOPS = {"for_statement", "for_range_loop", "while_statement", "do_statement", "goto_statement"}
BRANCHES = LOOPS | {"if_statement", "switch_statement", "conditional_expression"}
SIMPLE_STATEMENTS = {"expression_statement", "return_statement", "declaration"}
NAMES = {"identifier", "field_identifier", "destructor_name", "operator_name"}
MAX_SOURCE_BYTES = 32 << 20


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.named_children))


@dataclass(frozen=True)
class Function:
    node: Node
    body: Node

    @property
    def first_line(self) -> int:
        return self.node.start_point[0] + 1

    @property
    def last_line(self) -> int:
        return self.node.end_point[0] + 1

    @cached_property
    def _declarator(self) -> Node | None:
        """The last one before the body, as an export macro such as API(int) reads like another."""
        head = [node for child in self.node.named_children if child != self.body for node in descendants(child)]
        declarators = [node for node in head if node.type == "function_declarator"]
        outer = [node for node in declarators if not any(_within(node, other) for other in declarators)]
        return outer[-1] if outer else None

    @cached_property
    def name(self) -> str:
        return last_name(self._declarator.child_by_field_name("declarator")) if self._declarator else ""

    @cached_property
    def parameters(self) -> list[str]:
        listed = self._declarator.child_by_field_name("parameters") if self._declarator else None
        declarators = [each.child_by_field_name("declarator") for each in listed.named_children] if listed else []
        names = (next((n for n in descendants(each) if n.type == "identifier"), None) for each in declarators if each)
        return [text_of(name) for name in names if name]

    @cached_property
    def _kinds(self) -> list[str]:
        return [node.type for node in descendants(self.body)]

    @property
    def loops(self) -> bool:
        return not LOOPS.isdisjoint(self._kinds)

    @property
    def branches(self) -> bool:
        return not BRANCHES.isdisjoint(self._kinds)

    @cached_property
    def statements(self) -> int:
        return sum(kind in SIMPLE_STATEMENTS for kind in self._kinds)

    @cached_property
    def callees(self) -> set[str]:
        calls = (node for node in descendants(self.body) if node.type == "call_expression")
        return {last_name(call.child_by_field_name("function")) for call in calls}


def _within(node: Node, other: Node) -> bool:
    parameters = other.child_by_field_name("parameters")
    return parameters is not None and parameters.start_byte <= node.start_byte < parameters.end_byte


def last_name(node: Node | None) -> str:
    return next((text_of(each) for each in reversed(list(descendants(node))) if each.type in NAMES), "") if node else ""


class SourceFile:
    def __init__(self, content: bytes, is_c: bool) -> None:
        self._content = content
        self._is_c = is_c
        self.lines = [line.rstrip("\r") for line in content.decode(errors="replace").split("\n")]

    @cached_property
    def functions(self) -> list[Function]:
        """In file order."""
        pending = [parse(self._content, "c" if self._is_c else "c++")]
        found = []
        while pending:
            node = pending.pop()
            body = node.child_by_field_name("body") if node.type == "function_definition" else None
            # After a macro that the grammar cannot read, a whole namespace or class can pass for one function.
            if body and not any(child.type == "function_definition" for child in body.named_children):
                found.append(Function(node, body))
            else:
                pending.extend(reversed(node.named_children))
        return found

    @cached_property
    def _starts(self) -> list[int]:
        return [function.first_line for function in self.functions]

    def function_at(self, line: int) -> Function | None:
        position = bisect.bisect_right(self._starts, line) - 1
        return self.functions[position] if position >= 0 and line <= self.functions[position].last_line else None

    def code_at(self, line: int) -> str:
        """The line without its comments and spacing."""
        text = self.lines[line - 1][:1000] if 0 < line <= len(self.lines) else ""
        return re.sub(r"/\*.*?\*/|//.*|\s+", "", text)


def read_source(path: Path) -> SourceFile:
    """A file that is missing, as a generated one may be, reads as empty."""
    if not path.is_file() or (status := path.stat()).st_size > MAX_SOURCE_BYTES:
        return SourceFile(b"", is_c=True)
    return _read(path, status.st_mtime_ns)


@lru_cache(maxsize=256)
def _read(path: Path, _modified: int) -> SourceFile:
    return SourceFile(path.read_bytes(), is_c=path.suffix == ".c")
