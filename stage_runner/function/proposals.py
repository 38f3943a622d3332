"""Asking a model for a harness, and putting what it writes through the same gates as our own."""

import re
from functools import cached_property
from pathlib import Path

from skills.function_harness.schema import Answer
from stage_runner.consulting.questions import answers, pose, question_id
from stage_runner.contracts.function import ARTIFACT_FILES, Attempt
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.models import Consulting, Question
from stage_runner.crashes.case import Bench
from stage_runner.documents import write_atomically
from stage_runner.function.direct import HEADER
from stage_runner.function.workshop import Workshop
from stage_runner.fuzzing.linking import link_fuzzer
from stage_runner.knowledge.outline import Outline
from stage_runner.knowledge.reach import HAZARD, OPEN
from stage_runner.proposals.diagnostics import boil_down, first_complaint
from stage_runner.proposals.vetting import STRICT, Vetting, tidied
from stage_runner.seeds.corpus import add_inputs
from stage_runner.synthesis.rendering import SUFFIXES
from stage_runner.toolchain.sources import code_of

SKILL = "function_harness"
DOUBT = "a model wrote the harness, and chose the function's arguments"
SECTIONS = {"source": "source", "params": "parameters", "calls": "callers", "bundle": "bundle"}


class FunctionVetting(Vetting):
    """This harness is meant to see inside the library."""

    def _is_public(self, include: str) -> bool:
        return include == HEADER or super()._is_public(include)

    @cached_property
    def _declared(self) -> set[str]:
        return self._library.strong


def consult(workshop: Workshop, params: Consulting) -> int:
    """Try the last answer, if there is one, and ask again if that could help. Gives the number of questions."""
    journal, previous, objection = workshop.journal, "", ""
    written = [each for each in journal.spec.attempts if each.author == "model"]
    if params.answers:
        asked, answer = next(iter(answers(workshop.context, params, Answer).items()), ("", None))
        if answer is None:
            return 0
        number = int(asked.rpartition("-")[2])
        journal.spec.attempts = [each for each in journal.spec.attempts if each not in written[number - 1 :]]
        attempt = Attempt(
            harness=f"{workshop.name}_model_{number}", author="model", route="direct", entry=workshop.place.name,
            doubt=DOUBT, repairs=int(number > 1),
        )  # fmt: skip
        journal.spec.attempts.append(attempt)
        previous, objection = _judge(workshop, attempt, answer)
        earlier, written = written[: number - 1], [*written[: number - 1], attempt]
        if not objection or any(each.rejected == attempt.rejected != "" for each in earlier):
            return 0
    best = workshop.best()
    is_complete = best and best.status == "success" and best.branches.covered == best.branches.total
    if not params.may_ask or is_complete or not workshop.study.unit or workshop.unit_included[1]:
        return 0
    context = {
        "assignment": _assignment(workshop),
        **_knowledge(workshop),
        "previous": previous,
        "objection": objection,
    }
    question = Question(id=question_id("harness", len(written) + 1), skill=SKILL, context=context)
    return pose(workshop.context, [question])


def _assignment(workshop: Workshop) -> str:
    place, best = workshop.place, workshop.best()
    lines = [
        f"Language: {workshop.access.unit.language}",
        f"Function: {place.signature}",
        f"At: {place.file}:{place.line}",
    ]
    if best and best.status == "success":
        lines.append(f"To beat: {best.branches.covered} of its {best.branches.total} branches, through {best.entry}.")
    lines += [f"Stub: {each.name} {each.behaviour}" for each in workshop.journal.spec.stubs]
    return "\n".join(lines)


def _knowledge(workshop: Workshop) -> dict[str, str]:
    """Only the artifacts that the user chose. A report repeats the others, so it only stands in for them."""
    chosen = workshop.context.request.spec.artifacts
    texts = {
        each: (workshop.journal.folder.knowledge / ARTIFACT_FILES[each]).read_text(errors="replace") for each in chosen
    }
    sections = {SECTIONS[each]: text for each, text in texts.items() if each in SECTIONS}
    report = texts.get("report.md") or texts.get("report.json")
    return sections | ({"report": report} if report and len(sections) < len(SECTIONS) else {})


def _judge(workshop: Workshop, attempt: Attempt, answer: Answer) -> tuple[str, str]:
    """Its source, and what it should be told if it is not the best."""
    folder, language = workshop.folder, workshop.access.unit.language
    source = tidied(answer.source, language, [])
    path = folder.harnesses / f"{attempt.harness}{SUFFIXES[language]}"
    write_atomically(path, source.encode())
    # Unoptimised, or the compiler would drop a call whose result goes unused.
    harness = Harness(
        name=attempt.harness,
        shape="model",
        language=language,
        source=str(path.relative_to(folder.root)),
        targets=[workshop.place.name],
        format=workshop.place.name,
        flags=[*workshop.access.flags, *STRICT[:1], "-O0", *workshop.builder.stub_flags],
    )
    if objection := _objection(workshop, path):
        attempt.rejected = objection
        workshop.journal.compiled(harness.source, f"It was not compiled: {objection}.")
        return source, objection
    linked = link_fuzzer(folder, workshop.build, harness, seconds=workshop.context.seconds_left)
    workshop.journal.compiled(harness.source, "" if linked.ok else linked.log or linked.status)
    if not linked.ok:
        errors = boil_down(linked.log)
        attempt.rejected = f"it does not build: {first_complaint(errors)}"
        return source, errors
    workshop.builder.prepare_seeds(harness)
    add_inputs(folder.corpus(harness.name), filter(None, (seed.data for seed in answer.seeds)))
    workshop.audition(attempt, harness)
    if workshop.best() is attempt:
        return source, ""
    reached = {
        "not_reached": "never executes the function",
        "input_independent": "runs it the same way for every input",
    }
    outcome = reached.get(attempt.status, f"covers only {attempt.branches.covered} of the function's branches")
    return source, f"It {outcome}{', and it crashes' * bool(attempt.crashes)}."


def _objection(workshop: Workshop, path: Path) -> str:
    if objection := FunctionVetting(Bench(workshop.context)).objection_to_text(path):
        return objection
    study, text = workshop.study, path.read_text("latin-1")
    protected = {study.definition.short_name, *(each.short_name for each in study.bundle.definitions)}
    protected |= {*study.bundle.outside, *(each.name for each in workshop.journal.spec.stubs)}
    defined = (each for each in Outline(path.name, text).definitions if each.kind in ("function", "macro"))
    if mocked := protected.intersection(each.short_name for each in defined):
        return f"it defines {min(mocked)}, which is the library's"
    if re.search(r"#\s*(define|undef)\b", text.rpartition(HEADER)[0]):
        return f"it defines a macro before {HEADER}, which could change the function"
    words = re.findall(r"(?<![\w.>])(\w+)\s*\(", code_of(path).decode(errors="replace"))
    if risky := next((word for word in words if HAZARD.fullmatch(word) or OPEN.fullmatch(word)), None):
        return f"it calls {risky}, and a harness has no business outside its process"
    return ""
