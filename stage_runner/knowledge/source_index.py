"""Finding definitions by name in a tree of any size, with no build. Only the files that may answer are parsed."""

import os
import platform
import re
from collections import defaultdict
from functools import cache, cached_property
from itertools import chain
from pathlib import Path, PurePosixPath

from stage_runner.knowledge.lexing import KEYWORDS, declared_name
from stage_runner.knowledge.mentions import Mentions
from stage_runner.knowledge.outline import Definition, Outline
from stage_runner.knowledge.syntax import find_all, text_of
from stage_runner.toolchain.sources import is_auxiliary, is_foreign, is_header, is_peripheral

MAX_FILES_FOR_A_NAME = 300
MAX_INCLUDED = 3000
_INCLUDE = re.compile(r'#[ \t]*include[ \t]*([<"])([^>"\r\n]{1,250})[>"]')
_USED_NAME = re.compile(r"(?:(\.|->|\b(?:struct|union|enum)\b)\s*)?\b([A-Za-z_]\w*)")
_MACHINE = {"x86_64": "x86", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


class SourceIndex:
    def __init__(self, root: Path, mentions: Mentions) -> None:
        self.root, self.mentions = root, mentions
        self.text = cache(self._read)
        self.outline = cache(lambda file: Outline(file, self.text(file)))
        self.includes = cache(self._includes)
        self.included_by = cache(self._included_by)
        self._visible = cache(lambda file: mentions.numbers_of(self.included_by(file)))
        self._files_with = cache(mentions.files_with)
        self._headers_named = cache(self._ending_in)
        self._nearest = cache(self._nearest_named)

    def functions_named(self, name: str, among: list[str] | None = None) -> list[Definition]:
        """Files that mention it only on indented lines are read if they are few, or if no other file defines it."""
        files = self._files_with(name) if among is None else among
        if len(files) > MAX_FILES_FOR_A_NAME:
            margin = self._files_with(name, at_margin=True)
            if found := self._functions(name, margin):
                return found
        return self._functions(name, files)

    def look_up(self, name: str, seen_from: str, *, is_tag: bool = False) -> Definition | None:
        """What the name most likely means in that file. A function's definition is preferred to its prototype."""
        files = self.mentions.files_with(name, among=self._visible(seen_from))
        macros = (each for file in files for each in self._macros_in(file, name)) if not is_tag else ()
        others = (each for file in files for each in self._defined_in(file, name, is_tag))
        found = []
        for each in chain(macros, others):
            if each.kind != "prototype" and not each.unmet:
                return each
            found.append(each)
            if each.kind == "prototype" and not each.unmet and not each.is_static:
                break
        best = min(
            found, key=lambda each: (each.file != seen_from or each.kind == "prototype", each.unmet), default=None
        )
        if best and best.kind == "prototype":
            own = (each for each in found if each.kind != "prototype" and each.unmet <= best.unmet)
            return next(own, None) or self.defined_elsewhere(name, seen_from) or best
        return best

    def defined_elsewhere(self, name: str, seen_from: str) -> Definition | None:
        """A function or variable that the linker would find."""
        files = self._files_with(name, at_margin=True) or self._files_with(name)
        for file in sorted(files, key=lambda file: self.remoteness(file, seen_from))[:MAX_FILES_FOR_A_NAME]:
            found = self._defined_in(file, name, False) if not file.endswith(".h") else []
            if found := [each for each in found if each.kind in ("function", "variable") and not each.is_static]:
                return min(found, key=lambda each: each.unmet)
        return None

    def in_any_header(self, name: str, seen_from: str) -> Definition | None:
        """A build may put a header before every file, with no #include to show it."""
        headers = (file for file in self._files_with(name, at_margin=True) if is_header(file))
        for file in sorted(headers, key=lambda file: self.remoteness(file, seen_from))[:MAX_FILES_FOR_A_NAME]:
            if found := self._macros_in(file, name) or self._defined_in(file, name, False):
                return min(found, key=lambda each: each.unmet)
        return None

    def remoteness(self, file: str, seen_from: str) -> tuple[bool, bool, int, int]:
        """Whether it is for another processor, or among tests and tools; then how far away it lies."""
        parts, own = file.split("/"), seen_from.split("/")[:-1]
        shared = next((at for at, pair in enumerate(zip(parts, own, strict=False)) if pair[0] != pair[1]), len(own))
        is_foreign_processor = "arch" in parts and _MACHINE not in parts and shared < 2
        return is_foreign_processor, not shared and _lies_aside(file.rpartition("/")[0]), -shared, len(parts)

    def system_includes(self, file: str) -> list[str]:
        """The names in its #include lines that are not the tree's."""
        return [name for _, name in _INCLUDE.findall(self.text(file)) if not self._resolve(file, name, quoted=False)]

    def _read(self, file: str) -> str:
        """A file that a build generates is not there, and reads as empty."""
        text = path.read_bytes().decode("latin-1") if (path := self.root / file).is_file() else ""
        return "   " + text[3:] if text.startswith("\xef\xbb\xbf") else text

    def _functions(self, name: str, files: list[str]) -> list[Definition]:
        # A call is followed by a semicolon before any brace, except in a condition. So is an old-style definition.
        head = re.compile(rf"{re.escape(name)}\s*\([^;{{}}]*(?:\{{|\)\s*\w)")
        outlines = (self.outline(file) for file in files if head.search(self.text(file)))
        return [
            each for outline in outlines for each in outline.definitions
            if each.kind == "function" and each.short_name == name
        ]  # fmt: skip

    def _macros_in(self, file: str, name: str) -> list[Definition]:
        """A macro that stands for its own name only says that something else of that name exists."""
        is_there = _definer(name).search(self.text(file))
        return [each for each in self.outline(file).macros if each.name == name] if is_there else []

    def _defined_in(self, file: str, name: str, is_tag: bool) -> list[Definition]:
        if name not in (text := self.text(file)):
            return []
        outline = self.outline(file)
        is_cpp = outline.language == "c++"
        if not (is_cpp or (re.search(rf"{name}\s*\{{", text) if is_tag else _may_define(name, text))):
            return []
        named = (each for each in outline.definitions if each.short_name == name and each.kind != "macro")
        return [each for each in named if is_cpp or each.is_tag == is_tag]

    def _includes(self, file: str) -> list[str]:
        lines = dict.fromkeys(_INCLUDE.findall(self.text(file)))
        return [found for opening, name in lines for found in self._resolve(file, name, quoted=opening == '"')]

    def _included_by(self, file: str) -> dict[str, int]:
        """The file and all that it includes, the nearest first."""
        order = {file: 0}
        for each in (queue := [file]):
            for included in self.includes(each) if len(queue) < MAX_INCLUDED else ():
                if included not in order:
                    order[included] = len(queue)
                    queue.append(included)
        return order

    def _resolve(self, file: str, name: str, *, quoted: bool) -> list[str]:
        """With no search path to go by, a second header that is as likely as the first counts too."""
        beside = os.path.normpath(f"{file.rpartition('/')[0] or '.'}/{name}")
        if quoted and beside in self._by_name.get(beside.rpartition("/")[2], ()):
            return [beside]
        return self._nearest(file.rpartition("/")[0], name, quoted)

    def _nearest_named(self, folder: str, name: str, quoted: bool) -> list[str]:
        file = f"{folder}/file".lstrip("/")
        ranked = sorted((self.remoteness(each, file), each) for each in self._headers_named(name))
        near = [each for remoteness, each in ranked if not any(remoteness[:2])]
        # Where this processor has no such header, the build links the generic one in its place.
        if name.startswith("asm/") and not near:
            return self._resolve(file, name.replace("asm/", "asm-generic/", 1), quoted=False)
        return near[: 1 if quoted else 2] or [each for _, each in ranked[:1]]

    def _ending_in(self, name: str) -> list[str]:
        tail = "/" + re.sub(r"^(\.\.?/)+", "", name)
        return [each for each in self._by_name.get(name.rpartition("/")[2], ()) if f"/{each}".endswith(tail)]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        table = defaultdict(list)
        for file in self.mentions.files:
            table[file.rpartition("/")[2]].append(file)
        return table


@cache
def _lies_aside(folder: str) -> bool:
    path = PurePosixPath(folder, "file")
    return is_auxiliary(path) or is_peripheral(path) or is_foreign(path)


@cache
def _definer(name: str) -> re.Pattern[str]:
    return re.compile(rf"define[ \t]+{name}\b(?![ \t]+{name}\b)")


def _may_define(name: str, text: str) -> bool:
    """Whether it stands where a declaration puts a name: on a line at the margin, or first on one as in an enum."""
    for found in re.finditer(rf"{name}\b\s*([(),;=\[}}]|/\*|//|__)", text):
        before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        if re.search(r"\w$", before[-1:]) or (before.startswith(("#", "/*", " *")) and "*/" not in before):
            continue
        if before.count("(") > before.count(")") and not re.search(r"\(\s*(\w+\s+)?\*\s*$", before):
            continue
        is_member = found[1] not in "();" and re.fullmatch(r"\s+(\w+,\s*)*", before)
        if is_member or not before[:1].isspace() or re.search(r"\b(typedef|static|extern|enum)\b|\}", before):
            return True
    return False


def names_used(definition: Definition) -> list[tuple[str, bool]]:
    """Those that it does not declare itself, each with whether it is a tag."""
    code = definition.code
    own = {definition.short_name}
    if definition.kind == "macro":
        own |= (
            set(re.findall(r"\w+", listed[1])) if (listed := re.match(r"[^(\n]*define\s+\w+\(([^)]*)", code)) else own
        )
    else:
        own |= set(map(declared_name, definition.parameters)) if definition.kind != "type" else own
        for kind in ("declaration", "field_declaration", "parameter_declaration"):
            for node in find_all(code.encode("ascii", "replace"), "c", kind):
                own |= {declared_name(text_of(each)) for each in node.children_by_field_name("declarator")}
        if definition.kind == "type":  # the grammar takes the macros among a struct's members for members
            own -= set(re.findall(r"\b(__\w+|\w+(?=\())", code)) - {definition.short_name}
    used = ((name, prefix.isalpha()) for prefix, name in _USED_NAME.findall(code) if prefix not in (".", "->"))
    return [
        (name, is_tag) for name, is_tag in dict.fromkeys(used)
        if name not in KEYWORDS and name != "define" and (name not in own or (is_tag and not definition.is_tag))
    ]  # fmt: skip
