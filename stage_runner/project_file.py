"""harrow.toml, in which a repository says how it is built and what is worth fuzzing."""

import tomllib
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationError

from stage_runner.contracts.base import Line, Model, ProblemError, Script

NAME = "harrow.toml"
MAX_BYTES = 256 << 10
MAX_PATTERNS = 2000
DOCS = "docs/adopting.md describes the file."

Patterns = Annotated[
    list[Line],
    Field(max_length=MAX_PATTERNS),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class ProjectFile(Model):
    build_command: Script | None = None
    headers: Patterns = []
    include_functions: Patterns = []
    exclude_functions: Patterns = []
    seeds: Patterns = []


def read_project_file(source: Path) -> ProjectFile:
    path = source / NAME
    if not path.is_file():
        return ProjectFile()
    if not path.resolve().is_relative_to(source.resolve()):
        raise _refusal("it is a link that leaves the repository")
    if path.stat().st_size > MAX_BYTES:
        raise _refusal(f"it is larger than {MAX_BYTES >> 10} KB")
    try:
        # Text that is copied from a web page has no-break spaces, which nobody can see.
        text = path.read_text("utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        return ProjectFile.model_validate(tomllib.loads(text))
    except UnicodeDecodeError:
        raise _refusal("it is not UTF-8 text", "Save it as UTF-8, as TOML requires.") from None
    except tomllib.TOMLDecodeError as error:
        remedy = 'Write each line as key = "value" or key = ["a", "b"], with straight quotes, and with / in paths.'
        raise _refusal(f"it is not valid TOML: {error}", remedy) from None
    except RecursionError:
        raise _refusal("it is nested too deeply") from None
    except ValidationError as errors:
        raise _wrong_entry(errors) from None


def _wrong_entry(errors: ValidationError) -> ProblemError:
    first = errors.errors()[0]
    key, value, keys = str(first["loc"][0]), first["input"], ProjectFile.model_fields
    listed = f"Its keys are {', '.join(keys)}."
    if isinstance(value, dict):
        return _refusal(f"{key!r} is a table, and the file has none", f"Leave out the line in brackets. {listed}")
    if first["type"] == "extra_forbidden":
        return _refusal(f"{key!r} is not a key", _suggestion(key.lower(), keys, 0.4) or listed)
    if first["type"] == "string_pattern_mismatch":
        remedy = "Between double quotes, \\ starts an escape. Write / in paths."
        return _refusal(f"{value[:80]!r} in {key} holds a control character", remedy)
    return _refusal(f"{key}: {first['msg']}")


def matching_files(key: str, patterns: list[str], files: Iterable[Path]) -> list[Path]:
    """A pattern names files, or a folder of them, from the top of the repository."""
    by_name = {path.as_posix(): path for path in files} if patterns else {}
    found: dict[str, None] = {}
    for typed in patterns:
        pattern = str(PurePosixPath(typed.strip().replace("\\", "/")))
        # `*` crosses folders already, and `**/` also stands for no folder at all.
        spellings = [pattern, pattern.replace("**/", ""), f"{pattern}/*".removeprefix("./")]
        found |= dict.fromkeys(_matches(key, typed, spellings, by_name))
    return [by_name[name] for name in found]


def matching_names(key: str, patterns: list[str], names: Collection[str]) -> set[str]:
    spelt = ((typed, typed.strip().removesuffix("()")) for typed in patterns)
    return {name for typed, pattern in spelt for name in _matches(key, typed, [pattern, f"*::{pattern}"], names)}


def _matches(key: str, typed: str, spellings: list[str], names: Collection[str]) -> list[str]:
    found = [name for name in names if name in spellings or any(fnmatchcase(name, each) for each in spellings)]
    if not found:
        raise _refusal(f"{typed!r} in {key} matches nothing", _suggestion(spellings[0], names, 0.7) or DOCS)
    return found


def _suggestion(typed: str, known: Iterable[str], likeness: float) -> str:
    return next((f"Did you mean {each!r}?" for each in get_close_matches(typed, known, 1, likeness)), "")


def _refusal(cause: str, remedy: str = DOCS) -> ProblemError:
    return ProblemError("bad_project_file", f"{NAME} cannot be used: {cause}.", remedy)
