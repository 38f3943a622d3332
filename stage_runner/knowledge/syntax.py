"""Source text as tree-sitter trees, for questions that need no compiler."""

from collections.abc import Iterator
from functools import cache

import tree_sitter
import tree_sitter_c
import tree_sitter_cpp
from tree_sitter import Node

from stage_runner.contracts.library import Language


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    return tree_sitter.Language((tree_sitter_c if language == "c" else tree_sitter_cpp).language())


@cache
def _query(language: Language, kind: str) -> tree_sitter.Query:
    return tree_sitter.Query(_grammar(language), f"({kind}) @node")


def parse(source: bytes, language: Language) -> Node:
    return tree_sitter.Parser(_grammar(language)).parse(source).root_node


def find_all(source: bytes, language: Language, kind: str) -> list[Node]:
    """For whole files, where walking the tree in Python would be slow."""
    captures = tree_sitter.QueryCursor(_query(language, kind)).captures(parse(source, language))
    return sorted(captures.get("node", []), key=lambda node: node.start_byte)


def text_of(node: Node | None) -> str:
    return node.text.decode("latin-1") if node and node.text else ""


def descendants(root: Node, kind: str, nested: bool = False) -> Iterator[Node]:
    """Nodes of one kind in source order; those inside another only if `nested`."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type == kind:
            yield node
            if not nested:
                continue
        pending.extend(reversed(node.named_children))


def call_arguments(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return [node for node in arguments.named_children if node.type != "comment"] if arguments else []
