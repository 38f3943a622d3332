"""From a suspect's evidence and replays to `real_bug`, `false_positive` or `unknown`."""

from stage_runner.contracts.crashes import CrashAnalysisOutput, Reproduction, Trace, Triage, Verdict
from stage_runner.contracts.proposals import MODEL_BUILD, ModelBuild
from stage_runner.crashes.case import Bench
from stage_runner.crashes.duplicates import why_same_bug
from stage_runner.crashes.evidence import stack_evidence
from stage_runner.crashes.findings import record_finding
from stage_runner.crashes.generated import last_resort
from stage_runner.crashes.proof.guards import why_it_may_be_a_guarded_helper
from stage_runner.crashes.rebuild import chosen_case
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load, load_or_empty
from stage_runner.synthesis.constraints import remember

CONFIGURED_BY_MODEL = (
    "But a model chose this build's macros and generated headers, and a wrong one could be the cause. "
    "If fuzz/model_build.sh is right, run again with it as --build-command."
)


def analyse(bench: Bench, crashes: list[str]) -> CrashAnalysisOutput:
    output = CrashAnalysisOutput()
    for crash in (CrashFolder.of(bench.folder, each) for each in crashes):
        reproduction = load(crash.reproduction, Reproduction)
        case = chosen_case(bench, crash)
        trace = reproduction.trace or case.sample.trace
        verdict, reason = _verdict(load(crash.triage, Triage), reproduction)
        # The clean build's lines are exact, so its stacks can show misuse that the optimised ones hid.
        if misuse := next((each for each in stack_evidence(trace, bench) if each.points_to == "harness"), None):
            verdict, reason = "false_positive", misuse.text
            if case.is_generated and (lessons := last_resort(case, trace, reason, [])):
                remember(bench.folder, lessons)
                output.replan = True
        if verdict == "real_bug" and load_or_empty(bench.folder.fuzz / MODEL_BUILD, ModelBuild).is_configured:
            verdict, reason = "unknown", f"{reason} {CONFIGURED_BY_MODEL}"
        is_ours = case.harness.shape != "existing"  # a repository's own harness shows what its authors mean to hold
        if verdict == "real_bug" and is_ours and (doubt := why_it_may_be_a_guarded_helper(trace, bench)):
            verdict, reason = "unknown", f"{reason} {doubt}"
        original = None
        if verdict == "real_bug" and (found := _original(bench, crash, trace)):
            original, reason = found
        record = record_finding(bench, crash, verdict, reason, trace, original)
        output.findings += [] if original else [record.finding]
    return output


def _verdict(triage: Triage, reproduction: Reproduction) -> tuple[Verdict, str]:
    replayed = f"It crashed in {reproduction.reproduced} of {reproduction.replays} runs of a clean build."
    doubts = [each.text for each in reproduction.evidence if each.points_to != "library"]
    if not (reproduction.replays or reproduction.problem):
        return "unknown", "Time ran out before it could be replayed in the clean build."
    if reproduction.problem:
        return "unknown", f"It could not be replayed. {reproduction.problem}"
    if dismissals := [each.text for each in reproduction.evidence if each.points_to == "harness"]:
        return "false_positive", " ".join(dismissals)
    if triage.label != "upstream_bug":
        return "unknown", " ".join([triage.best.reason, replayed, *doubts])
    # Once could be chance, such as what happened to lie past the end of a mapping.
    if doubts or reproduction.reproduced < min(2, reproduction.replays):
        return "unknown", " ".join([replayed, *doubts])
    return "real_bug", " ".join([triage.best.reason, *(each.text for each in reproduction.evidence), replayed])


def _original(bench: Bench, crash: CrashFolder, trace: Trace) -> tuple[str, str] | None:
    for other in CrashFolder.all(bench.folder):
        record = other.record()
        if other == crash or not record or record.duplicate_of or record.finding.verdict != "real_bug":
            continue
        if reason := why_same_bug(trace, record.trace, bench.sources):
            return other.id, reason
    return None
