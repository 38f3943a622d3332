"""A C function lifted out of a tree that does not build, with as much of what it uses as will compile.

Each round adds what the compiler misses, or puts a stub in place of what it rejects. Functions stay at their own
lines in copies of their files, so that coverage and stack traces name the real places.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.function import Stub
from stage_runner.documents import write_atomically
from stage_runner.function.stubs import ALLOCATES, FREES, Mocks
from stage_runner.function.study import Study
from stage_runner.knowledge.outline import Definition
from stage_runner.knowledge.source_index import names_used
from stage_runner.synthesis import words
from stage_runner.toolchain.process import Completed

UNIT = "_harrow/excerpt.c"
MAX_ROUNDS = 60
MAX_FUNCTIONS = 48
MAX_PIECES = 1500
STANDARD_HEADERS = "assert ctype errno limits math stdarg stdbool stddef stdint stdio stdlib string strings sys/types"
# These belong to the program's surroundings, and would bring most of it along.
SURROUNDINGS = words.Vocabulary("log warn warning debug trace panic lock unlock mutex sleep schedule printk")

_ERROR = re.compile(r"^([^:\n]+):(\d+):\d+: (?:fatal )?error: (.*)((?:\n.*: note: .*)*)", re.MULTILINE)
_INCOMPLETE = re.compile(r"'(?:const |volatile )*(struct|union|enum) (\w+)")
_UNKNOWN = re.compile(r"(unknown type name|use of undeclared identifier|call to undeclared function) '(\w+)'")
_ASSEMBLY = re.compile(r"\b_*asm\w*\b[\w\s]*\(\s*(?!\"\"\s*[:)])")

Key = tuple[str, bool]  # a name, and whether it is a tag


@dataclass(frozen=True)
class Error:
    piece: Definition | None
    message: str
    macros: list[str]  # that it lies in, the outermost first


class Excerpt:
    def __init__(self, study: Study, directory: Path, mocks: Mocks, compiler: Callable[..., Completed]) -> None:
        self.index, self.target = study.index, study.definition
        self.directory, self.mocks, self.compiler = directory, mocks, compiler
        self.pieces: dict[Key, Definition] = {}
        self.reasons: dict[str, str] = {}  # why a function or variable is only declared
        self._asked: set[Key] = set()
        self._sought: set[str] = set()  # after the compiler missed them
        self._lines: list[Definition | None] = []  # of the unit
        own = [name for name in self.index.system_includes(self.target.file) if re.fullmatch(r"[\w./+-]+", name)]
        self._prelude = [f"#include <{name}.h>" for name in STANDARD_HEADERS.split()]
        self._prelude += [f"#if __has_include(<{name}>)\n#include <{name}>\n#endif" for name in own]
        write_atomically(directory / UNIT, "\n".join(self._prelude).encode())
        self._standard = _declared_names(compiler("-E", "-dD", "-P", UNIT, output_limit=1 << 26).text)

    def assemble(self) -> int:
        """Gives the number of repairs."""
        self._add((self.target.short_name, False), self.target)
        for repairs in range(MAX_ROUNDS):
            self._write()
            if (checked := self.compiler("-fsyntax-only", UNIT)).ok:
                return repairs
            errors = list(self._errors(checked.text))
            # What is missing causes other errors, so nothing is given up while something can still be added.
            if not any(sum(map(repair, errors)) for repair in (self._complete, self._enable, self._invent)) and not any(
                map(self._give_up, errors)
            ):
                break
        own = [each.message for each in errors if each.piece == self.target] or [each.message for each in errors]
        message = f"{self.target.name} does not compile apart from its tree: {(own or ['the compiler failed'])[0]}"
        raise ProblemError("no_harness", message, "Make the tree build, with --build-command or --prefix.")

    def _add(self, key: Key, definition: Definition) -> None:
        """With all that it names, breadth first. Structs wait until the compiler needs their members."""
        self.pieces[key] = definition
        for user in (queue := [definition]):
            seen_from = self.target.file if user.file in self.index.included_by(self.target.file) else user.file
            for name, is_tag in names_used(user):
                wanted = name, is_tag
                is_deferred = is_tag and not re.search(rf"\benum\s+{name}\b", user.code)
                if is_deferred or wanted in self._asked or wanted in self.pieces or len(self.pieces) > MAX_PIECES:
                    continue
                self._asked.add(wanted)
                is_own = any(each.name == name for each in self.index.outline(user.file).definitions if each.is_static)
                if name in self._standard and not (is_own and user.file.endswith(".c")):
                    continue
                found = self.index.look_up(name, user.file if is_own else seen_from, is_tag=is_tag)
                if found and (usable := self._usable(found)):
                    self.pieces[wanted] = usable
                    queue.append(usable)

    def _usable(self, found: Definition) -> Definition | None:
        has_assembly = _ASSEMBLY.search(found.code)
        if found.kind == "macro" and has_assembly:
            self._stub_macro(found, "it holds assembly")
            return None
        if found.kind == "prototype":
            return self._declared(found, "no definition of it was found")
        if found.kind != "function":
            return found
        is_service = any(found.name in verbs for verbs in (ALLOCATES, FREES, SURROUNDINGS))
        if has_assembly or (is_service and found.file != self.target.file):
            return self._declared(
                found, "it holds assembly" if has_assembly else "it is a service of the whole program"
            )
        is_far = not found.file.endswith(".h") and Path(found.file).parent != Path(self.target.file).parent
        if is_far and re.search(r"\bstruct\b", found.signature):
            return self._declared(found, "it works on the objects of another part of the tree")
        if sum(each.kind == "function" for each in self.pieces.values()) >= MAX_FUNCTIONS:
            return self._declared(found, f"only the nearest {MAX_FUNCTIONS} functions are compiled")
        return found

    def _declared(self, definition: Definition, reason: str) -> Definition:
        self.reasons[definition.name] = reason
        head = definition.signature.partition("=")[0].rstrip("; ")
        bare = re.sub(r"\b(static|extern|\w*inline\w*)\b\s*", "", head)
        return replace(definition, kind="prototype", text=f"extern {bare}")

    def _stub_macro(self, macro: Definition, reason: str) -> None:
        takes_arguments = re.match(rf"[^(]*\b{macro.name}\(", macro.code)
        text = f"#define {macro.name}{'(...) 0' if takes_arguments else ''}"
        behaviour = "is 0" if takes_arguments else "is empty"
        self.mocks.declare(Stub(name=macro.name, kind="macro", behaviour=behaviour, reason=reason), text)
        self.pieces.pop((macro.name, False), None)

    def _complete(self, error: Error) -> bool:
        if "incomplete" not in error.message and "never completed" not in error.message:
            return False
        for word, name in _INCOMPLETE.findall(error.message):
            if (name, True) in self.pieces or f"{word} {name}" in self.mocks.stubs:
                continue
            files = [self.target.file, *([error.piece.file] if error.piece else [])]
            if found := next(filter(None, (self.index.look_up(name, file, is_tag=True) for file in files)), None):
                self._add((name, True), found)
            else:
                self._opaque(word, name, "no definition of it was found")
            return True
        return False

    def _enable(self, error: Error) -> bool:
        """A member that is missing may wait for an option of the tree's configuration."""
        missing = re.match(r"no member named '(\w+)' in '(?:struct|union) (\w+)'", error.message)
        struct = self.pieces.get((missing[2], True)) if missing else None
        guard = missing and struct and re.search(rf"#\s*if(?!ndef)([^\n]*)\n[^#]*\b{missing[1]}\b", struct.code)
        options = (
            [name for name in re.findall(r"[A-Z]\w+\b(?!\s*\()", guard[1]) if name not in self.mocks.stubs]
            if guard
            else []
        )
        for name in options[:1]:
            stub = Stub(name=name, kind="macro", behaviour="is 1", reason="the function uses a member that it enables")
            self.mocks.declare(stub, f"#define {name} 1")
        return bool(options)

    def _opaque(self, word: str, name: str, reason: str) -> None:
        members = f"{name}_unknown" if word == "enum" else "char opaque[256];"
        stub = Stub(name=f"{word} {name}", kind="type", behaviour="has no known members", reason=reason)
        self.mocks.declare(stub, f"{word} {name} {{ {members} }};")

    def _invent(self, error: Error) -> bool:
        if not (unknown := _UNKNOWN.match(error.message)) or (name := unknown[2]) in self.mocks.stubs:
            return False
        if (name, False) in self.pieces or not error.piece or name in self._sought:
            return False
        self._sought.add(name)
        reason = "no definition of it was found"
        # It may only have looked like one of the C library's names.
        if found := self.index.look_up(name, error.piece.file) or self.index.in_any_header(name, error.piece.file):
            if usable := self._usable(found):
                self._add((name, False), usable)
        elif unknown[1].startswith("call"):
            self.mocks.declare(
                Stub(name=name, kind="function", behaviour="returns 0", reason=reason), f"long {name}();"
            )
        elif unknown[1].startswith("use") and not re.search(rf"\b{name}[\s*]+\w+\s*[;=,]", error.piece.code):
            if any(re.search(rf"(->|\.){name}\b", each.code) for each in self.pieces.values()):
                return False  # a macro would replace the member of that name too
            value = len(self.mocks.stubs) + 1  # distinct, as the labels of a switch must be
            stub = Stub(name=name, kind="macro", behaviour=f"is {value}", reason=reason)
            self.mocks.declare(stub, f"#define {name} {value}")
        elif re.search(rf"\b{name}\s+\w+[\s*]+\w", error.piece.head):
            self.mocks.declare(Stub(name=name, kind="macro", behaviour="is empty", reason=reason), f"#define {name}")
        else:
            self.mocks.declare(
                Stub(name=name, kind="type", behaviour="is long", reason=reason), f"typedef long {name};"
            )
        return True

    def _give_up(self, error: Error) -> bool:
        """The smallest thing that holds the error: a macro, or else the piece itself."""
        reason, piece = f"it does not compile here: {error.message[:150]}", error.piece
        if macro := next(filter(None, (self.pieces.get((name, False)) for name in error.macros)), None):
            self._stub_macro(macro, reason)
            return True
        if piece is None or piece == self.target:
            return False
        if annotation := self._unknown_annotation(piece):
            self._stub_macro(replace(piece, name=annotation, text=""), "no definition of it was found")
            return True
        keys = [key for key, each in self.pieces.items() if (each.file, each.line) == (piece.file, piece.line)]
        for name, is_tag in keys:
            del self.pieces[name, is_tag]
            if piece.kind in ("function", "variable"):
                self.pieces[name, is_tag] = self._declared(piece, reason)
            elif is_tag:
                self._opaque(next(iter(re.findall(r"\b(?:struct|union|enum)\b", piece.code)), "struct"), name, reason)
        return bool(keys)

    def _unknown_annotation(self, piece: Definition) -> str | None:
        names = (name for name, _ in names_used(piece) if name.startswith("__") and not name.endswith("__"))
        known = self._standard | self.mocks.stubs.keys() | {name for name, _ in self.pieces}
        return next((name for name in names if name not in known and not name.startswith("__builtin")), None)

    def _errors(self, log: str) -> Iterator[Error]:
        for file, number, message, notes in _ERROR.findall(log):
            line, path = int(number), file.removeprefix("_harrow/../")
            functions = (each for each in self.pieces.values() if each.kind == "function" and each.file == path)
            piece = next((each for each in functions if each.line <= line <= each.end_line), None)
            piece = self._lines[min(line, len(self._lines)) - 1] if file == UNIT else piece
            yield Error(piece, message, re.findall(r"expanded from macro '(\w+)'", notes))

    def _write(self) -> None:
        by_file: dict[str, list[Definition]] = defaultdict(list)
        for each in self.pieces.values():
            by_file[each.file] += [each] if each.kind == "function" else []
        files = {file: functions for file, functions in by_file.items() if functions}
        start = [f"/* What {self.target.name} needs of its tree, gathered by Harrow. */", *self._prelude]
        parts: list[tuple[Definition | None, str]] = [(None, text) for text in [*start, '#include "mocks.h"']]
        parts += self._declarations()
        parts += [(None, f'#include "../{file}"') for file in files]
        self._lines = [piece for piece, text in parts for _ in text.split("\n")]
        write_atomically(self.directory / UNIT, "".join(f"{text}\n" for _, text in parts).encode("latin-1"))
        self.mocks.write((self.directory / UNIT).parent)
        for file, functions in files.items():
            text = ""
            for each in sorted(functions, key=lambda each: each.line):
                text += "\n" * (each.line - 1 - text.count("\n")) + each.text
            write_atomically(self.directory / file, f"{text}\n".encode("latin-1"))

    def _declarations(self) -> Iterator[tuple[Definition | None, str]]:
        pieces = list(self.pieces.values())
        yield from ((each, f"#undef {each.name}\n{each.text.strip()}") for each in pieces if each.kind == "macro")
        tags = (tag for each in pieces for tag in re.findall(r"\b((?:struct|union) +\w+)\s*\*", each.code))
        yield from ((None, f"{tag};") for tag in dict.fromkeys(tags))
        yield from ((each, f"{each.text.rstrip(';')};") for each in self._in_order("type"))
        yield from ((each, f"{each.text};") for each in pieces if each.kind == "prototype")
        prototyped = (each for each in pieces if each.kind == "function" and ";" not in each.signature)
        yield from ((each, f"{each.signature};") for each in prototyped)
        yield from ((each, f"{each.text.rstrip(';')};") for each in self._in_order("variable"))

    def _in_order(self, kind: str) -> Iterator[Definition]:
        """Each after those that it needs whole. One text may define several names."""
        seen: set[tuple[str, int]] = set()

        def visit(piece: Definition) -> Iterator[Definition]:
            if (piece.file, piece.line) in seen or piece.kind not in (kind, "macro"):
                return
            seen.add((piece.file, piece.line))
            for name, is_tag in names_used(piece):
                only_named = rf"\b{name}\b(?!\s*\*)" if "{" in piece.code or piece.kind != "type" else r"\benum\b|\["
                used = self.pieces.get((name, is_tag))
                if used and (not is_tag or re.search(only_named, piece.code)):
                    yield from visit(used)
                    # Used by value, a typedef needs the struct behind it.
                    behind = re.match(r"\s*typedef\s+(?:struct|union)\s+(\w+)\s+\w", used.code)
                    if behind and (whole := self.pieces.get((behind[1], True))) and re.search(only_named, piece.code):
                        yield from visit(whole)
            if piece.kind == kind:
                yield piece

        for piece in list(self.pieces.values()):
            yield from visit(piece) if piece.kind == kind else ()


def _declared_names(preprocessed: str) -> set[str]:
    """Macros, functions, types and constants; the names of parameters and members begin with an underscore."""
    macros = re.findall(r"^#define (\w+)", preprocessed, re.MULTILINE)
    return {*macros, *re.findall(r"[A-Za-z_]\w*", re.sub(r"(?m)^#.*", "", preprocessed))}
