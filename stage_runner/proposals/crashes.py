"""Questions about crashes. An answer changes no verdict: it is a note in the report, or the cause of a repair."""

from typing import Literal

from skills.analyse_crash.schema import Answer as Analysis
from skills.evidence import Quotation, located
from skills.source_tree import SourceTree
from skills.triage_crash.schema import Answer as Triaged
from stage_runner.consulting.questions import question_id
from stage_runner.contracts.crashes import FindingRecord, Triage
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.proposals import Citation, Draft, Matter, Opinion
from stage_runner.crashes.evidence import entry_of
from stage_runner.crashes.reports import write_reports
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load, load_or_empty, save
from stage_runner.proposals.desk import Desk
from stage_runner.proposals.harnesses import ask_for_fix, new_name
from stage_runner.synthesis.writing import drop

MAX_AT_ONCE = 4
MAX_TRIES = 2  # of a question that gets no answer
MAX_FIXES = 6  # in one task
SKILL_OF_VERDICT = {"real_bug": "analyse_crash", "unknown": "triage_crash"}


def judge_opinions(desk: Desk) -> None:
    for matter, triaged in desk.answered(Triaged):
        _note(desk, matter, triaged.fault, triaged.reasoning, triaged.evidence)
    for matter, analysis in desk.answered(Analysis):
        _note(desk, matter, "library", analysis.root_cause, analysis.evidence, analysis.fix)


def ask_about_crashes(desk: Desk) -> None:
    records = ((crash, crash.record()) for crash in CrashFolder.all(desk.folder))
    judged = [(crash, record) for crash, record in records if record and not record.duplicate_of]
    before = len(desk.questions)
    for crash, record in sorted(judged, key=lambda pair: pair[1].finding.verdict != "real_bug"):
        skill = SKILL_OF_VERDICT.get(record.finding.verdict)
        if skill and len(desk.questions) < before + MAX_AT_ONCE:
            _ask_for_opinion(desk, skill, crash, record)


def deal_with_faulty_harnesses(desk: Desk) -> None:
    """A model's harness that causes false crashes is sent back once, and dropped if that does not cure it."""
    for crash in CrashFolder.all(desk.folder):
        for harness, reason, is_proven in _blamed(desk, crash):
            fixes = [matter for matter in desk.ledger.matters if matter.draft and matter.draft.crash]
            own = [matter for matter in fixes if matter.draft and matter.draft.parent == harness.name]
            if not own and desk.params.may_ask and not desk.params.closing and len(fixes) < MAX_FIXES:
                name = new_name(desk, harness.name)
                draft = Draft(name=name, language=harness.language, target="", parent=harness.name, crash=crash.id)
                trace = next(sample.trace for sample in crash.samples() if sample.harness == harness.name)
                ask_for_fix(desk, draft, desk.briefing.harness(harness), trace, reason)
            elif is_proven and all(matter.status != "asked" for matter in own):
                drop(desk.folder, harness, f"it causes a false crash. {reason}")
                desk.save_index()


def _blamed(desk: Desk, crash: CrashFolder) -> list[tuple[Harness, str, bool]]:
    """The model's harnesses that are at fault, why, and whether that is more than its own opinion."""
    record = crash.record()
    opinion = load(crash.opinion, Opinion) if crash.opinion.exists() else None
    blamed = {}
    for judgement in load_or_empty(crash.triage, Triage).judgements:
        harness = desk.harness(judgement.harness)
        if not harness or harness.shape != "model" or harness.status != "ready" or not judgement.reproduced:
            continue
        verdict = record.finding.verdict if record and record.sample == judgement.sample else None
        if judgement.label == "harness_bug":
            blamed[harness.name] = harness, judgement.reason, True
        elif record and verdict == "false_positive":
            blamed[harness.name] = harness, record.reason, True
        elif opinion and opinion.fault == "harness" and verdict == "unknown":
            blamed.setdefault(harness.name, (harness, opinion.reasoning, False))
    return list(blamed.values())


def _ask_for_opinion(desk: Desk, skill: str, crash: CrashFolder, record: FindingRecord) -> None:
    # Named by its place, since a crash's id differs with the name of the repository.
    question = question_id(
        skill.partition("_")[0], record.finding.line, record.signature.family, record.finding.function
    )
    earlier = [matter for matter in desk.history_of(question) if matter.subject == crash.id]
    is_taken = any(each.id == question for each in desk.questions)
    if is_taken or len(earlier) >= MAX_TRIES or any(matter.status != "unanswered" for matter in earlier):
        return
    briefing, harness = desk.briefing, _harness_of(desk, crash, record)
    judgements = load_or_empty(crash.triage, Triage).judgements
    calls = next((judgement.calls for judgement in judgements if judgement.sample == record.sample), [])
    sections = {
        "crash": briefing.crash(record.trace),
        "findings": record.reason,
        "harness": "\n".join(calls) or (briefing.harness(harness) if harness else ""),
        "source": briefing.source_of(record.trace),
    }
    if (
        skill == "triage_crash"
        and (entry := entry_of(record.trace.stack))
        and (called := desk.bench.declaration(entry))
    ):
        sections["documentation"] = briefing.documented(called)
    desk.pose(Matter(question=question, skill=skill, subject=crash.id), **sections)


def _harness_of(desk: Desk, crash: CrashFolder, record: FindingRecord) -> Harness | None:
    return desk.harness(next((sample.harness for sample in crash.samples() if sample.name == record.sample), None))


def _note(
    desk: Desk,
    matter: Matter,
    fault: Literal["harness", "library", "undecided"],
    reasoning: str,
    evidence: list[Quotation],
    fix: str = "",
) -> None:
    crash = CrashFolder.of(desk.folder, matter.subject or "")
    record = crash.record()
    assert record
    citations = [_citation(desk, quotation) for quotation in evidence]
    if not citations or None in citations:
        desk.reject(matter, "It quotes what the source does not say." if citations else "It quotes nothing.")
        return
    model = desk.context.request.spec.model or ""
    true = [citation for citation in citations if citation]
    save(crash.opinion, Opinion(model=model, fault=fault, reasoning=reasoning, fix=fix, citations=true))
    write_reports(desk.bench, crash, record)
    desk.keep(matter, "Its quotations are true, and it is in crash_analysis.md.")


def _citation(desk: Desk, quotation: Quotation) -> Citation | None:
    in_harness = quotation.file.startswith("fuzz/harnesses/")
    tree = SourceTree(desk.folder.root) if in_harness else desk.briefing.tree
    line = located(quotation, tree)
    return Citation(file=quotation.file, line=line, quote=quotation.quote.strip()) if line else None
