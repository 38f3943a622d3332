"""Checking a claimed call path against the syntax of its lines."""

import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from skills.judge_reachability.schema import Call
from skills.working import Evidence
from stage_runner.contracts.audit import AuditFinding, Step
from stage_runner.investigation.code import Code, ObjectionError
from stage_runner.investigation.syntax import Function, Module, name_of, own_nodes, spans

# Whoever supplies the name can choose any.
FROM_OUTSIDE = re.compile(r"\b(argv|environ|getenv|input|stdin|parse_args|request)\b")


@dataclass(frozen=True)
class Link:
    step: Step
    module: Module
    statement: ast.stmt
    named_at: Step | None

    @property
    def where(self) -> str:
        return f"{self.step.path}:{self.step.line}"

    @property
    def function(self) -> Function | None:
        functions = [node for node in self.module.definitions_around(self.statement) if isinstance(node, Function)]
        return functions[-1] if functions else None

    @property
    def names(self) -> set[str]:
        """By which other code gets here."""
        if self.function is None:  # it runs on import
            path = PurePosixPath(self.step.file)
            return {path.parent.name if path.stem == "__init__" else path.stem}
        around = self.module.definitions_around(self.statement)
        is_special = self.function.name.startswith("__") and len(around) > 1
        return {self.function.name, *([around[-2].name] if is_special else [])}


def follow(code: Code, calls: Sequence[Call]) -> list[Link]:
    """Raises ObjectionError unless each line leads to the next."""
    links = [_link(code, call) for call in calls]
    if not links:
        raise ObjectionError("`reachable` needs a `path`.")
    for caller, callee in pairwise(links):
        _require_call(caller, callee)
    return links


def way_to(links: Sequence[Link], finding: AuditFinding) -> list[Step]:
    """A path starts in the project, or where the calls that the analysis is certain of end. Gives those calls."""
    first = links[0].step
    if first.package is None:
        return []
    for doubt in finding.doubts:
        is_there = doubt.at and (doubt.at.path, doubt.at.line) == (first.path, first.line)
        if is_there and doubt.path and (doubt.kind == "unlocated" or links[-1].function is not links[0].function):
            return doubt.path
    raise ObjectionError(f"The path must start in the project's own code or at a doubt, not at {links[0].where}.")


def arrives(link: Link, finding: AuditFinding) -> bool:
    """In code that the analysis suspects. Where it is sure of none, also in a function that the advisory names."""
    if link.step.package != finding.package:
        return False
    around = link.module.definitions_around(link.statement)
    for symbol in finding.symbols:
        if symbol.path != link.step.path:
            continue
        if symbol.kind == "module" and link.function is None:
            return True
        if any(node.name == symbol.name.rpartition(".")[2] and spans(node, symbol.line) for node in around):
            return True
    if any(symbol.confidence == "likely" for symbol in finding.symbols) or link.function is None:
        return False
    return any(holds_word(f"{finding.summary} {finding.details}", name) for name in link.names)


def code_cited(code: Code, evidence: Evidence) -> tuple[Step, ast.stmt]:
    step = code.cited(evidence)
    if code.root_of(step.path) is None:
        raise ObjectionError(f"{step.path} is neither the project's nor part of a release that it installs.")
    module = code.module(step.path)
    statement = module.statement_at(step.line)
    if statement is None:
        raise ObjectionError(f"{step.path}:{step.line} is a comment or a docstring, not code.")
    step.function = ".".join(node.name for node in module.definitions_around(statement))
    return step, statement


def source_of_name(code: Code, evidence: Evidence) -> Step:
    """A line of code or of a settings file, which prose is not."""
    if evidence.file.endswith(".py"):
        return code_cited(code, evidence)[0]
    step = code.cited(evidence)
    if code.root_of(step.path) is None or step.path.endswith((".md", ".rst")) or step.code.startswith(("#", ";")):
        raise ObjectionError(f"{step.path}:{step.line} is prose, which the program does not read.")
    return step


def may_give(source: Step, name: str) -> bool:
    return holds_word(source.code, name) or (source.path.endswith(".py") and bool(FROM_OUTSIDE.search(source.code)))


def holds_word(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) is not None


def _link(code: Code, call: Call) -> Link:
    step, statement = code_cited(code, call)
    module = code.module(step.path)
    if module.never_runs(statement):
        raise ObjectionError(f"{step.path}:{step.line} never runs.")
    return Link(step, module, statement, source_of_name(code, call.named_at) if call.named_at else None)


def _require_call(caller: Link, callee: Link) -> None:
    if caller.step.path == callee.step.path and caller.function is callee.function:
        return
    nodes = list(own_nodes(caller.statement))
    if callee.function is None:
        named = isinstance(caller.statement, ast.Import | ast.ImportFrom) and any(
            holds_word(ast.unparse(caller.statement), name) for name in callee.names
        )
    else:
        named = any(_refers_to(node, caller.module) in callee.names for node in nodes)
    if named:
        return
    wanted = " or ".join(sorted(callee.names))
    if caller.named_at is None or not any(isinstance(node, ast.Call) for node in nodes):
        raise ObjectionError(f"{caller.where} does not call {wanted}, where the next step is.")
    if not any(may_give(caller.named_at, name) for name in callee.names):
        raise ObjectionError(f"{caller.named_at.path}:{caller.named_at.line} does not name {wanted}.")


def _refers_to(node: ast.AST, module: Module) -> str | None:
    """The name under which it was defined. None for what is the standard library's."""
    head = node.value if isinstance(node, ast.Attribute) else node
    for alias in (each for each in module.nodes if isinstance(each, ast.alias) and isinstance(head, ast.Name)):
        if (alias.asname or alias.name) == name_of(head):
            statement = module.parents[alias]
            origin = (getattr(statement, "module", None) or alias.name).partition(".")[0]
            if origin in sys.stdlib_module_names and not getattr(statement, "level", 0):
                return None
            return alias.name if head is node else name_of(node)
    return name_of(node)
