"""The files in knowledge/. Only those that were asked for are made, or taken over from an earlier task."""

import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.function import (
    ARTIFACT_FILES,
    MANIFEST,
    MAX_ARTIFACT_BYTES,
    CallSite,
    Dependency,
    FunctionFolder,
    FunctionReport,
    KnowledgeManifest,
)
from stage_runner.contracts.function_spec import Artifact
from stage_runner.documents import save, write_atomically
from stage_runner.function.study import Study, readable
from stage_runner.knowledge.outline import Definition

SECTIONS = {
    "macro": "Macros",
    "type": "Types",
    "variable": "Variables",
    "prototype": "Declared",
    "function": "Functions",
}


@dataclass(frozen=True)
class EarlierKnowledge:
    manifest: KnowledgeManifest
    files: dict[str, bytes]

    @classmethod
    def of(cls, folder: FunctionFolder) -> "EarlierKnowledge | None":
        if not folder.given_knowledge.exists():
            return None
        try:
            with zipfile.ZipFile(folder.given_knowledge) as archive:
                members = {each.filename.rpartition("/")[2]: each for each in archive.infolist()}
                wanted = members.keys() & {MANIFEST, *ARTIFACT_FILES.values()}
                if any(members[name].file_size > MAX_ARTIFACT_BYTES for name in wanted):
                    raise ValueError
                files = {name: archive.read(members[name]) for name in wanted}
            return cls(KnowledgeManifest.model_validate_json(files[MANIFEST].decode("utf-8-sig")), files)
        except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError):
            message = f"That is not a task's knowledge: it needs a valid {MANIFEST}, and no file over 4 MB."
            raise ProblemError("bad_knowledge", message, "Give the knowledge/ folder of a harness task.") from None


def write_artifacts(
    folder: FunctionFolder, study: Study, wanted: list[Artifact], reused: dict[str, bytes]
) -> list[str]:
    """Gives their paths, from the task's folder."""
    shutil.rmtree(folder.knowledge, ignore_errors=True)
    chosen = [artifact for artifact in ARTIFACT_FILES if artifact in wanted]
    for artifact in chosen:
        name = ARTIFACT_FILES[artifact]
        write_atomically(folder.knowledge / name, reused[name] if name in reused else WRITERS[artifact](study).encode())
    manifest = KnowledgeManifest(function=study.place, digest=study.digest, index=study.index_kind, artifacts=chosen)
    save(folder.knowledge / MANIFEST, manifest)
    return [f"{folder.knowledge.name}/{ARTIFACT_FILES[artifact]}" for artifact in chosen]


def report_of(study: Study) -> FunctionReport:
    bundle = study.bundle
    notes = ["What it uses is cut short: the nearest definitions are listed."] * bundle.is_cut_short
    notes += ["It has more callers than are listed."] * (not study.has_all_callers)
    return FunctionReport(
        function=study.place,
        index=study.index_kind,
        comment=study.comment,
        parameters=study.parameters,
        dependencies=[
            Dependency(
                name=each.name, kind=each.kind, file=each.file, line=each.line, end_line=each.end_line, depth=depth
            )
            for each, depth in bundle.definitions.items()
        ],
        unresolved=sorted(bundle.outside),
        callers=study.callers,
        notes=notes,
    )


def _source(study: Study) -> str:
    return _quoted(study.definition, study.comment) + "\n"


def _quoted(definition: Definition, comment: str = "") -> str:
    text = readable(definition.text)
    ending = ";" if definition.kind in ("type", "variable", "prototype") and not text.endswith(";") else ""
    return "\n".join(filter(None, [f"/* {definition.file}:{definition.line} */", comment, text + ending]))


def _bundle(study: Study) -> str:
    bundle = study.bundle
    parts = [f"/* What {study.place.name} uses, the nearest first{', cut short' * bundle.is_cut_short}. */"]
    for kind, title in SECTIONS.items():
        if found := [_quoted(each) for each in bundle.definitions if each.kind == kind]:
            parts += [f"/* ---- {title} ---- */", *found]
    if bundle.outside:
        parts.append(f"/* Called, and not defined in the repository: {', '.join(sorted(bundle.outside))} */")
    return "\n\n".join(parts) + "\n"


def _calls(study: Study) -> str:
    by_callee: dict[str, list[CallSite]] = defaultdict(list)
    for site in study.callers:
        by_callee[site.callee].append(site)

    def chains(callee: str, depth: int) -> Iterator[str]:
        """Each caller's own callers are listed once."""
        for site in by_callee.pop(callee, []):
            use = "takes its address" if site.arguments is None else f"({', '.join(site.arguments)})"
            yield f"{'  ' * depth}<- {site.caller}  {site.file}:{site.line}  {readable(use)}"
            yield from chains(site.caller, depth + 1)

    place = study.place
    lines = list(chains(place.name, 1)) or ["  Nothing in the repository calls it by name."]
    more = "" if study.has_all_callers else " It has more than these."
    heading = f"Callers of {place.name} and of its callers, with what each passes.{more}\n"
    return "\n".join([heading, f"{place.name}  {place.file}:{place.line}", *lines]) + "\n"


def _params(study: Study) -> str:
    lines = [study.place.signature]
    for parameter in study.parameters:
        lines += ["", f"{parameter.name}: {parameter.type}"]
        for rule in parameter.rules:
            lines += [f"  - {readable(rule.text)}", f"      {rule.file}:{rule.line}: {readable(rule.evidence)}"]
        lines += [] if parameter.rules else ["  Nothing was found that constrains it."]
    return "\n".join(lines) + "\n"


def _markdown(study: Study) -> str:
    report, place = report_of(study), study.place
    parts = [
        f"# {_code(place.name)}",
        f"{_code(f'{place.file}:{place.line}')}, read with {report.index}.",
        *report.notes,
    ]
    parts += [_block(_source(study), "cpp" if place.language == "c++" else "c")]
    parts += ["## Parameters", _block(_params(study)), "## Callers", _block(_calls(study)), "## What it uses"]
    nearest = [each for each in report.dependencies if each.depth == 1]
    listed = [f"- {each.kind} {_code(each.name)}, {_code(f'{each.file}:{each.line}')}" for each in nearest]
    listed += [f"- {_code(name)}, from outside" for name, depth in study.bundle.outside.items() if depth == 1]
    return "\n\n".join([*parts, "\n".join(listed) or "Nothing."]) + "\n"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def _block(text: str, language: str = "text") -> str:
    return f"{_fence(text, 3)}{language}\n{text}{_fence(text, 3)}"


WRITERS: dict[Artifact, Callable[[Study], str]] = {
    "report.json": lambda study: report_of(study).model_dump_json(indent=1) + "\n",
    "report.md": _markdown,
    "source": _source,
    "bundle": _bundle,
    "calls": _calls,
    "params": _params,
}
