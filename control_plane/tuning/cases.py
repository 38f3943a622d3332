"""The file of cases: plain lines, or jobs in JSON."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue, ValidationError

from control_plane.cli.failures import expected
from control_plane.cli.fixes import kernel_named, read_check, read_fixes
from control_plane.kinds import KINDS, fields_of_others
from control_plane.output import UPLOAD
from control_plane.service.completing import check_fields
from control_plane.service.sources import local_path
from control_plane.tuning.measuring import MEASURES
from stage_runner.contracts.ask_spec import ABOUT
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.task import TaskSpec

MAX_CHARACTERS = 16 << 20
MAX_CASES = 1000
# What a plain line is, by kind.
MAIN_FIELD = {"fuzz": "code_url", "audit": "code_url", "harness": "function", "ask": "goal"}
PATH_FIELDS = ("dependency_prefix", "kernel_build", "kernel_image", "kernel_modules", "vmlinux")
SEARCHED = {"prompt", "temperature"}
NO_PATH = re.compile(rf"{UPLOAD.pattern}|{ABOUT}\w+")
NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
GAP = re.compile(r"(?:[\s,]|(?:#|//|```).*)*")  # between JSON values: comments, and the fence of a pasted block


@dataclass(frozen=True)
class Case:
    name: str
    spec: TaskSpec
    expected: JsonValue = None


def shared_fields(options: dict[str, Any], assignments: list[str]) -> dict[str, Any]:
    """From the command line, so their paths count from the working folder."""
    fields = {name: value for name, value in options.items() if value is not None}
    for assignment in assignments:
        name, is_set, typed = assignment.partition("=")
        if not is_set or name not in TaskSpec.model_fields:
            raise ProblemError("bad_option", f"--set {assignment[:80]} is not FIELD=VALUE with a field of a job.")
        fields[name] = typed  # numbers and truth values are read from text by the field itself
        if typed.startswith(("[", "{")):
            with suppress(ValueError):
                fields[name] = json.loads(typed)
    return _with_paths(fields, Path())


def read_cases(path: Path, shared: dict[str, Any]) -> list[Case]:
    """Paths count from the file's folder. A case that is given twice is taken once."""
    text = _text(path)
    start = _skip_gap(text, 0)
    entries: Iterator[tuple[str, Any]]
    if text[start : start + 1] in ("{", "["):
        entries = _json_entries(path, text)
    elif shared["kind"] == "livepatch":
        entries = ((str(path), {"fixes": [fix]}) for fix in read_fixes([str(path.absolute())]))
    else:
        entries = _plain_entries(path, text, shared["kind"])
    cases: dict[str, Case] = {}
    for where, entry in entries:
        with _blaming(where):
            case = _case(entry, shared, path.parent)
        cases.setdefault(f"{case.spec.model_dump_json()} {case.expected}", case)
        if len(cases) > MAX_CASES:
            raise ProblemError("bad_cases", f"{path} has more than {MAX_CASES:,} cases.", "Split it.")
    if not cases:
        raise ProblemError("bad_cases", f"{path} has no cases.", "Write one on each line.")
    return list(cases.values())


def _text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as failure:
        raise ProblemError("bad_cases", f"{path} cannot be read: {failure.strerror}.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ProblemError("bad_cases", f"{path} is not UTF-8 text.", "Save it as UTF-8.")
    if len(text) > MAX_CHARACTERS:
        raise ProblemError("bad_cases", f"{path} is larger than {MAX_CHARACTERS >> 20} MB.", "Split it.")
    return text


def _plain_entries(path: Path, text: str, kind: str) -> Iterator[tuple[str, Any]]:
    comment = re.compile(r"^\s*#.*" if kind == "ask" else r"(^|\s)#.*")  # a question may hold a # of its own
    for number, line in enumerate(text.split("\n"), 1):
        if entry := comment.sub("", line).strip():
            yield f"{path}, line {number}", entry[1:-1] if re.fullmatch(r"""(["']).+\1""", entry) else entry


def _json_entries(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Objects one after another, on a line each or not; a list of them; or the body of POST /api/task."""
    decoder, position, line, counted = json.JSONDecoder(object_pairs_hook=_without_repeats), 0, 1, 0
    while (position := _skip_gap(text, position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as failure:
            raise ProblemError("bad_cases", f"{path}, line {failure.lineno}: not JSON. {failure.msg}.") from None
        except (ValueError, RecursionError) as failure:
            raise ProblemError("bad_cases", f"{path}, line {line}: {failure}.") from None
        if isinstance(value, dict) and value.keys() == {"jobs"}:
            value = value["jobs"]
        if isinstance(value, list):
            yield from ((f"{path}, case {number}", each) for number, each in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def _skip_gap(text: str, position: int) -> int:
    gap = GAP.match(text, position)
    return gap.end() if gap else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"{name[:80]!r} is given twice")
        fields[name] = value
    return fields


def _case(entry: Any, shared: dict[str, Any], folder: Path) -> Case:
    if not isinstance(entry, str | dict):
        raise ProblemError("bad_cases", "A case is an object with the fields of a job.")
    own = dict(entry) if isinstance(entry, dict) else {MAIN_FIELD.get(shared["kind"], "fix"): entry}
    name, expectation = own.pop("name", None), own.pop("expect", None)
    located = _with_paths({"kind": shared["kind"]} | own, folder)
    foreign = fields_of_others(located["kind"])
    fields = {name: value for name, value in shared.items() if name not in foreign} | located
    if fixed := sorted(SEARCHED & fields.keys() | {"model"} & own.keys()):
        remedy = "Use --prompts, --temperatures and --model."
        raise ProblemError("bad_cases", f"A case cannot have its own `{fixed[0]}`.", remedy)
    if fields["kind"] == "livepatch":
        if "kernel" not in fields:
            raise ProblemError("bad_cases", "A fix needs a kernel.", "Give --kernel.")
        fields["code_url"] = fields["kernel"]
    if "code_url" not in fields:
        raise ProblemError("bad_cases", "The case has no `code_url`.", "Give it one, or give --source.")
    spec = TaskSpec.model_validate(fields)
    check_fields(spec)
    label = fields.get(MAIN_FIELD[spec.kind]) if spec.kind in MAIN_FIELD else _fixes_in(spec)
    if not label:
        raise ProblemError("bad_cases", f"A {spec.kind} case needs a `{MAIN_FIELD.get(spec.kind, 'fix')}`.")
    return Case(str(name or label), spec, expectation)


def _fixes_in(spec: TaskSpec) -> str:
    return " ".join(fix.id or fix.cve or fix.commit or "patch" for fix in spec.fixes)


def _with_paths(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    fields = dict(given)
    kind = next((kind for name, kind in KINDS.items() if name == fields["kind"] and name in MEASURES), None)
    if kind is None:
        raise ProblemError("bad_cases", f"`kind` must be one of {', '.join(MEASURES)}.")
    texts = {name: value for name, value in given.items() if isinstance(value, str) and value}
    if garbled := next((name for name, text in texts.items() if NOT_TEXT.search(text)), None):
        raise ProblemError("bad_cases", f"{garbled[:80]!r} holds a NUL or half of a character.")
    for name in texts.keys() & {"code_url", *PATH_FIELDS, *kind.input_files}:
        fields[name] = texts[name] if name == "code_url" and "kernel" in given else _located(texts[name], folder)
    if "kernel" in texts and not given.get("image"):
        is_folder = os.path.isdir(folder / texts["kernel"])  # noqa: PTH112 - Path raises on odd names
        fields["kernel"] = kernel_named(str(folder / texts["kernel"]) if is_folder else texts["kernel"])
    if "fix" in texts:
        fields["fixes"] = read_fixes([fields.pop("fix")], folder)
    if "check" in texts:
        fields["check"] = read_check(folder / texts["check"])
    return fields


def _located(named: str, folder: Path) -> str:
    """Checked now, since the case's turn may come hours from now."""
    path = folder / os.path.expanduser(named)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        return os.path.realpath(path)
    if NO_PATH.fullmatch(named) or named.startswith("file://") or local_path(named) is None:
        return named
    raise ProblemError("bad_cases", f"{str(path)[:300]!r} does not exist.", "Start a line with # to leave it out.")


@contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except (ProblemError, ValidationError) as failure:
        problem = expected(failure)
        assert problem
        raise ProblemError("bad_cases", f"{where}: {problem.message}", problem.remedy) from None
