"""What is known of one function. Each part is worked out when it is first asked for."""

import hashlib
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from stage_runner.context import StageContext
from stage_runner.contracts.function import CallSite, FunctionPlace, IndexKind, Parameter
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.source import ORIGIN_FILE, SourceOrigin
from stage_runner.documents import load
from stage_runner.knowledge.callers import find_callers
from stage_runner.knowledge.mentions import Mentions
from stage_runner.knowledge.outline import Definition
from stage_runner.knowledge.parameters import describe_parameters
from stage_runner.knowledge.source_index import SourceIndex, names_used

if TYPE_CHECKING:
    from stage_runner.knowledge.libclang.units import ParsedUnit

log = logging.getLogger(__name__)

MAX_UNITS_TRIED = 60
CALLEE_DEPTH, DETAIL_DEPTH = 2, 3  # for the bodies of functions; for types and macros
MAX_DEPENDENCIES = 150
MAX_BUNDLE_CHARACTERS = 200_000


def open_index(context: StageContext) -> SourceIndex:
    folder = context.folder
    earlier = folder.earlier / "cache" / "mentions"
    origin = folder.inputs / ORIGIN_FILE
    fingerprint = load(origin, SourceOrigin).fingerprint if origin.exists() else None
    mentions = Mentions.of(folder.source, folder.cache / "mentions", earlier, context.request.cores, fingerprint)
    return SourceIndex(folder.source, mentions)


def compiled_definitions(
    context: StageContext, build: LibraryBuild, index: SourceIndex, name: str, files: list[str]
) -> Iterator[tuple["ParsedUnit", list[Definition]]]:
    """The functions of that name in each unit that has some. Units that read one of `files` are tried first."""
    from stage_runner.knowledge.libclang.units import ParsedUnit

    def distance(source: str) -> int:
        return 0 if source in files else 1 if any(file in index.included_by(source) for file in files) else 2

    units = {unit.source.removeprefix(f"{build.tree}/"): unit for unit in build.units}
    known = set(index.mentions.files)
    # A unit that the build wrote is not in the index, so what it reads is not known.
    likely = [
        source for source in sorted(units, key=distance) if not files or distance(source) < 2 or source not in known
    ]
    for source in likely[:MAX_UNITS_TRIED]:
        parsed = ParsedUnit(context.folder.root, build.tree, units[source])
        if found := parsed.functions(name):
            yield parsed, found


@dataclass
class Bundle:
    definitions: dict[Definition, int] = field(default_factory=dict)  # with their depths
    outside: dict[str, int] = field(default_factory=dict)  # functions that the tree does not define
    is_cut_short: bool = False


@dataclass
class Study:
    index: SourceIndex
    definition: Definition
    unit: "ParsedUnit | None" = None

    @classmethod
    def at(cls, context: StageContext, place: FunctionPlace, build: LibraryBuild | None) -> "Study":
        """Of a function that an earlier stage has found."""
        index, name = open_index(context), place.name.rpartition("::")[2]
        for unit, found in compiled_definitions(context, build, index, name, [place.file]) if build else ():
            if same := [each for each in found if each.file == place.file and each.end_line == place.end_line]:
                return cls(index, same[0], unit)
        return cls(index, next(each for each in index.functions_named(name, [place.file]) if each.line == place.line))

    @property
    def index_kind(self) -> IndexKind:
        return "clang" if self.unit else "tree-sitter"

    @cached_property
    def place(self) -> FunctionPlace:
        function, unit = self.definition, self.unit
        return FunctionPlace(
            name=function.name,
            file=function.file,
            line=function.line,
            end_line=function.end_line,
            signature=readable(function.signature)[:1000],
            language=unit.unit.language if unit else self.index.outline(function.file).language,
            static=unit.is_local(function) if unit else function.is_static,
        )

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.index.text(self.definition.file).encode("latin-1")).hexdigest()

    @property
    def comment(self) -> str:
        """The one that ends on the line above it."""
        before = "\n".join(self.index.text(self.definition.file).split("\n")[: self.definition.line - 1]).rstrip()
        if before.endswith("*/"):
            return readable(before[before.rfind("/*") :])
        lines = before.split("\n")
        count = next((at for at, line in enumerate(reversed(lines)) if not line.lstrip().startswith("//")), len(lines))
        return readable("\n".join(lines[len(lines) - count :]))

    @property
    def callers(self) -> list[CallSite]:
        return self._callers[0]

    @property
    def has_all_callers(self) -> bool:
        return self._callers[1]

    @property
    def direct_callers(self) -> list[CallSite]:
        return [site for site in self.callers if site.callee == self.definition.name]

    @cached_property
    def parameters(self) -> list[Parameter]:
        declared = self.unit.parameters(self.definition) if self.unit else None
        return describe_parameters(self.definition, declared, self.direct_callers)

    @property
    def uses_a_parameter(self) -> bool:
        body = self.definition.code[len(self.definition.head) :]
        body = re.sub(r"\(\s*void\s*\)\s*\w+|\w*(?i:unused)\w*\s*\([^)]*\)", "", body)
        return any(re.search(rf"\b{each.name}\b", body) for each in self.parameters)

    @cached_property
    def bundle(self) -> Bundle:
        """Breadth first, so that a limit cuts off what is furthest away."""
        bundle, size = Bundle(), 0
        seen = {(self.definition.file, self.definition.line, self.definition.name)}
        for user, depth in (queue := [(self.definition, 0)]):
            found, outside = self._uses(user) if depth < DETAIL_DEPTH else ([], [])
            bundle.outside = dict.fromkeys(outside, depth + 1) | bundle.outside
            for each in found:
                key = each.file, each.line, each.name if each.kind == "function" else ""
                if key in seen or (each.kind == "function" and depth >= CALLEE_DEPTH):
                    continue
                if (
                    len(bundle.definitions) >= MAX_DEPENDENCIES
                    or (size := size + len(each.text)) > MAX_BUNDLE_CHARACTERS
                ):
                    bundle.is_cut_short = True
                    return bundle
                seen.add(key)
                bundle.definitions[each] = depth + 1
                queue.append((each, depth + 1))
        return bundle

    def _uses(self, user: Definition) -> tuple[list[Definition], list[str]]:
        if self.unit and self.unit.knows(user):
            found, outside = self.unit.uses(user)
            return [self._with_body(each) for each in found], outside
        # A header is read after whatever its includer has read before it.
        seen_from = self.definition.file if user.file in self.index.included_by(self.definition.file) else user.file
        used = {name: self.index.look_up(name, seen_from, is_tag=is_tag) for name, is_tag in names_used(user)}
        called = [name for name, each in used.items() if not each and f"{name}(" in user.code and name[:2] != "__"]
        return [each for each in used.values() if each], called if user.kind == "function" else []

    def _with_body(self, declared: Definition) -> Definition:
        if declared.kind != "prototype":
            return declared
        found = self.index.defined_elsewhere(declared.short_name, self.definition.file)
        return found if found and declared.name.endswith(found.name) else declared

    @cached_property
    def _callers(self) -> tuple[list[CallSite], bool]:
        function, unit = self.definition, self.unit
        return find_callers(self.index, function, partial(unit.may_refer, function) if unit else None)


def readable(text: str) -> str:
    """The index keeps a character for each byte, so that offsets agree with the parsers'."""
    return text.encode("latin-1", "replace").decode(errors="replace").replace("\r\n", "\n")
