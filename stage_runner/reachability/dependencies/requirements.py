"""pip's requirements files."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from stage_runner.reachability.dependencies.declared import Declared, DependencyFile, bad_file, hashes_in

MAX_DEPTH = 50
COMMENT = re.compile(r"(^|\s)#.*")
OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
TRAILING_OPTIONS = re.compile(r"\s(--[a-z]|-[fiC]).*")
INDEX_FLAGS = "-i|-f|--index-url|--index|--extra-index-url|--extra-index|--find-links"
INDEX_OPTION = re.compile(rf"(?<!\S)({INDEX_FLAGS})[\s=]*[\"']?([^\s\"']+)")
LOCATION = re.compile(r"[\w+]+://|file:|[.~/\\$]|[A-Za-z]:\\|[^\s@;]*(/|\.(whl|zip|tar\.gz)(\s|$))")
REMOTE = re.compile(r"(?!file:)[\w+]+(://[^/]*|@[^:]*:)")
AFTER_REPOSITORY = re.compile(r"(/(-/)?(archive|zipball|tarball)/.*|(\.git|\.zip|\.tar\.gz)?/?([@#?].*)?)$")
# pip-compile says under each pin what asked for it.
VIA_PROJECT = re.compile(r"-r\s|\((pyproject\.toml|setup\.\w+)\)")
IGNORED_OPTIONS = {
    "--no-index",
    "--pre",
    "--trusted-host",
    "--no-binary",
    "--only-binary",
    "--prefer-binary",
    "--require-hashes",
    "--use-feature",
    "--no-deps",
    "--all-releases",
    "--only-final",
    "--hash",
}


def read_requirements(declared: Declared, path: Path) -> None:
    _read(declared, path, constraining=False, seen=set(), depth=0)


def _read(declared: Declared, path: Path, *, constraining: bool, seen: set[tuple[Path, bool]], depth: int) -> None:
    file = declared.open(path)
    if (path.resolve(), constraining) in seen:
        return
    seen.add((path.resolve(), constraining))
    if depth > MAX_DEPTH:
        raise bad_file(file.name, f"is included through more than {MAX_DEPTH} other files")
    for number, line, comments in _logical_lines(file.text):
        for flag, address in INDEX_OPTION.findall(line):
            file.add_index(address, leads=flag.startswith(("-i", "--index")))
        option = OPTION.fullmatch(line)
        name, value = (option[1], option[2].strip("\"'")) if option else ("", line)
        if name in ("-r", "--requirement", "-c", "--constraint"):
            constraint = name in ("-c", "--constraint")
            if "://" not in value:
                included = path.parent / value.replace("\\", "/").replace("\0", "")
                if not os.path.lexists(included):
                    raise bad_file(f"{file.name}, line {number},", f"includes {value[:100]!a}, which does not exist")
                _read(declared, included, constraining=constraining or constraint, seen=seen, depth=depth + 1)
            elif constraint:
                declared.warnings.append(f"{file.name}, line {number}: constraints at a URL were not applied.")
            else:
                raise bad_file(f"{file.name}, line {number},", "includes a URL", "Save that file in the project.")
        elif name in ("-e", "--editable") or (not name and LOCATION.match(line)):
            read_location(file, value, number)
        elif not name:
            wanted = file.parse(TRAILING_OPTIONS.sub("", line), number)
            direct = not re.search(r"#\s*via\b", comments) or bool(VIA_PROJECT.search(comments))
            wanted = replace(wanted, direct=direct, hashes=hashes_in([line]))
            (declared.constraints if constraining else declared.wanted).append(wanted)
        elif name not in IGNORED_OPTIONS and not INDEX_OPTION.match(line):
            raise bad_file(f"{file.name}, line {number},", f"has the option {name[:40]!a}, which pip does not know")


def _logical_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Each with its first line's number, and the comments beside it and indented under it."""
    number, parts, comments, continued = 0, list[str](), list[str](), False
    for current, raw in enumerate(text.split("\n"), 1):
        code = COMMENT.sub("", raw.lstrip("\ufeff")).strip()
        if code and not continued:
            if parts:
                yield number, " ".join("".join(parts).split()), "".join(comments)
            number, parts, comments = current, [], []
        if "#" in raw and (code or raw[0].isspace()):
            comments.append(raw[raw.index("#") :])
        if code:
            parts.append((" " if raw[0].isspace() else "") + code.removesuffix("\\"))
        continued = code.endswith("\\")
    if parts:
        yield number, " ".join("".join(parts).split()), "".join(comments)


def read_location(file: DependencyFile, location: str, number: int | None = None) -> None:
    """A path or a URL. A folder of the project is passed over, since its own files are read where they lie."""
    address = location.partition(" ")[0]
    if re.match(r"[\w.-]+(\[.*\])?\s*@\s*[\w+]+://", location):
        file.want(location, number)
    elif file.want_archive(address, number):
        return
    elif host := REMOTE.match(address):
        egg = re.search(r"[#&]egg=([\w.-]+)", address)
        name = egg[1] if egg else AFTER_REPOSITORY.sub("", address[host.end() :], count=1).rpartition("/")[2]
        file.want(name, number, elsewhere=True)
    else:
        file.want_folder(None, address, number)
