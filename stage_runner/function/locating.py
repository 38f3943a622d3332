"""From the name that a user typed to the definitions that it may mean."""

import difflib
import posixpath
import re
from dataclasses import dataclass

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.task import TaskSpec
from stage_runner.knowledge.lexing import declared_name
from stage_runner.knowledge.outline import Definition
from stage_runner.knowledge.source_index import SourceIndex

MAX_FILES_FOR_SUGGESTIONS = 300
_NAME = re.compile(r"(?:::)?((?:\w+::)*(?:operator ?(?:\(\)|[^\w\s(]+)|~?[A-Za-z_]\w*)) *(?:\((.*)\)[\w ]*)?")


@dataclass(frozen=True)
class Query:
    name: str
    parameters: str | None = None
    file: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, spec: TaskSpec) -> "Query":
        if spec.function is None:
            raise ProblemError(
                "bad_function", "A harness task needs a `function`.", "Name it, or give earlier knowledge."
            )
        if not (typed := _NAME.fullmatch(spec.function)):
            message = f"{spec.function!r} is not the name of a function."
            raise ProblemError("bad_function", message, "Write it as name, Class::name or name(int, char *).")
        if spec.file is None:
            return cls(typed[1], typed[2] or None)
        path, _, line = spec.file.rpartition(":") if re.search(r":\d{1,9}$", spec.file) else (spec.file, "", "")
        path = posixpath.normpath(path.strip().replace("\\", "/")).removeprefix(f"{spec.code_url}/")
        return cls(typed[1], typed[2] or None, path, int(line) if line else None)

    @property
    def short_name(self) -> str:
        return self.name.rpartition("::")[2]

    def files(self, index: SourceIndex) -> list[str] | None:
        """Those that `file` may mean."""
        if self.file is None:
            return None
        ending = [file for file in index.mentions.files if f"/{file}".endswith(f"/{self.file}")]
        if not ending:
            message = f"The source has no C or C++ file {self.file}."
            raise ProblemError("bad_file", message, "Give its path from the top of the repository.")
        return [self.file] if self.file in ending else ending

    def select(self, definitions: list[Definition]) -> list[Definition]:
        """Macros can hide a namespace, so scopes are compared as far as both sides name them."""
        scopes = self.name.split("::")[::-1]
        found = [
            each
            for each in definitions
            if all(one == other for one, other in zip(scopes, each.name.split("::")[::-1], strict=False))
            and (len(scopes) == 1 or "::" in each.name)
            and (self.line is None or each.line <= self.line <= each.end_line)
        ]
        if self.parameters is not None:
            wanted = _types([each for each in self.parameters.split(",") if each.strip() != "void"])
            found = [each for each in found if _types(each.parameters) == wanted]
        return found


def distinct(definitions: list[Definition]) -> list[Definition]:
    """One for each function, where #if branches define it in several ways."""
    best: dict[tuple[str, str, tuple[str, ...]], Definition] = {}
    for each in sorted(definitions, key=lambda each: each.unmet):
        overload = () if each.file.endswith(".c") else (*_types(each.parameters), each.signature.rpartition(")")[2])
        best.setdefault((each.file, each.name, overload), each)
    return sorted(best.values(), key=lambda each: (each.file, each.line))


def may_be_defined_by_a_macro(name: str, index: SourceIndex, files: list[str] | None) -> bool:
    """Whether the source has the name, or two words that could be pasted into it."""

    def is_written(word: str, among: list[str] | None = None) -> bool:
        listed = index.mentions.files_with(word) if among is None else among
        return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", index.text(file)) for file in listed)

    halves = ((name[:at], name[at:]) for at in range(2, len(name) - 1))
    return is_written(name, files) or any(
        is_written(start) and is_written(end) and any("##" in index.text(f) for f in index.mentions.files_with(start))
        for start, end in halves
    )


def not_found(query: Query, index: SourceIndex) -> ProblemError:
    files = query.files(index)
    where = f"{query.file}{f':{query.line}' if query.line else ''}" if files else "The source"
    message = f"{where} defines no function {query.name}{f'({query.parameters})' if query.parameters else ''}."
    if namesakes := distinct(index.functions_named(query.short_name))[:5]:
        remedy = "; ".join(f"{each.file}:{each.line} has {each.signature}" for each in namesakes) + "."
        return ProblemError("bad_function", message, remedy)
    searched = files or index.mentions.files
    outlines = map(index.outline, searched) if len(searched) <= MAX_FILES_FOR_SUGGESTIONS else ()
    kinds = {each.short_name: each.kind for outline in outlines for each in outline.definitions}
    if kinds.get(query.short_name) == "macro":
        return ProblemError("bad_function", message, "It is a macro. Name the function that it calls.")
    names = [name for name, kind in kinds.items() if kind == "function"]
    close = difflib.get_close_matches(query.short_name, names, cutoff=0.7)
    return ProblemError("bad_function", message, f"Did you mean {' or '.join(close)}?" if close else "Check the name.")


def _types(parameters: list[str]) -> list[str]:
    """Without names, default values and spacing."""
    types = []
    for declaration in (each.partition("=")[0].strip() for each in parameters):
        name = declared_name(declaration)
        is_named = name and re.search(rf"(?:[*&]|\b(?!const\b|struct\b)\w+\s)\s*{name}\b", declaration)
        types.append(re.sub(rf"\s|\b{name}$" if is_named else r"\s", "", declaration))
    return types
