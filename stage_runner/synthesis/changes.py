"""Putting first the harnesses that can reach changed code."""

from collections import defaultdict
from collections.abc import Iterable

from tree_sitter import Node

from stage_runner.contracts.changes import ChangedLines
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.plan import ExecutionPlan, PlannedHarness
from stage_runner.documents import load
from stage_runner.knowledge.references import References, Symbol
from stage_runner.knowledge.syntax import descendants, find_all, text_of
from stage_runner.seeds.samples import source_files
from stage_runner.synthesis.candidates import Candidate
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.pipelines import plan_pipelines
from stage_runner.toolchain.sources import is_header, language_of

FAVOUR = 10
MAX_ADDED_PIPELINES = 4


def favour_changed_code(
    folder: TaskFolder,
    knowledge: Knowledge,
    candidates: list[Candidate],
    plan: ExecutionPlan,
    changes: list[ChangedLines],
) -> None:
    """A change that no pipeline reaches gets its own, however little code that holds, as only those run at first."""
    if not changes:
        return
    build = load(folder.build_strategy, LibraryBuild)
    references = References(folder, build)
    changed = _changed_symbols(folder, build, references, changes)

    def reached_by(keys: Iterable[str]) -> set[Symbol]:
        entries = (knowledge.catalog.calls[key].function.symbol for key in keys)
        return changed.intersection(symbol for symbol, _ in references.reachable(entries))

    pipelines = [harness for harness in plan.harnesses if harness.shape == "pipeline"]
    missed = changed - reached_by(each.call for harness in pipelines for each in harness.calls)
    added: list[PlannedHarness] = []
    for candidate in candidates:
        if not missed or len(added) == MAX_ADDED_PIPELINES:
            break
        if not candidate.entry.is_guessed and (gained := missed & reached_by([candidate.entry.key])):
            added += plan_pipelines([candidate], knowledge)
            added[-1].weight = max((harness.weight for harness in pipelines), default=1)
            missed -= gained
    plan.harnesses += added
    for harness in plan.harnesses:
        if reached_by(each.call for each in harness.calls):
            harness.weight *= FAVOUR


def _changed_symbols(
    folder: TaskFolder, build: LibraryBuild, references: References, changes: list[ChangedLines]
) -> set[Symbol]:
    by_file = defaultdict(list)
    for change in changes:
        by_file[change.file].append(change)
    functions = [symbol for symbol in references.defined if symbol.is_function]
    found: set[Symbol] = set()
    for path in source_files(folder):
        if (lines := by_file.get(str(path))) is None or not (language_of(path) or is_header(path)):
            continue
        names = [
            _name_of(node.child_by_field_name("declarator"))
            for node in find_all((folder.source / path).read_bytes(), language_of(path) or "c++", "function_definition")
            if any(each.first <= node.end_point.row + 1 and node.start_point.row < each.last for each in lines)
        ]
        own = [symbol for symbol in functions if symbol.source == f"{build.tree}/{path}"]
        for name in names or [""]:
            named = [each for each in own or functions if name and _is_called(each, name)]
            # A change to data, or to a function that was inlined, may show in any function of its file.
            found.update(named or own)
    return found


def _name_of(declarator: Node | None) -> str:
    signature = next(descendants(declarator, "function_declarator"), None) if declarator else None
    return text_of(signature and signature.child_by_field_name("declarator")).rpartition("::")[2]


def _is_called(symbol: Symbol, name: str) -> bool:
    return symbol.name.partition(".")[0] == name or (
        symbol.name.startswith("_Z") and f"{len(name)}{name}" in symbol.name
    )
