"""`investigate`: the agent takes up the findings that analysis left unknown."""

from stage_runner.consulting.session import open_session
from stage_runner.context import StageContext
from stage_runner.contracts.audit import AuditFinding, AuditFolder, AuditResult
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.investigation import AgentFolder, Conclusions, InvestigateOutput
from stage_runner.contracts.models import REPLAY
from stage_runner.documents import load, save
from stage_runner.investigation.checking import Checker
from stage_runner.investigation.code import Code
from stage_runner.investigation.investigator import Investigator
from stage_runner.investigation.memory import Memory, read_conclusions


def run(context: StageContext, params: NoParams) -> InvestigateOutput:
    folder, spec = AgentFolder(context.folder), context.request.spec
    analysis = load(AuditFolder(context.folder).analysis, AuditResult)
    code = Code(context.folder, [(each.name, each.version) for each in analysis.dependencies])
    is_replay = (spec.model or "").startswith(REPLAY)
    earlier = [] if is_replay else read_conclusions(context.folder.root, folder.recalled).conclusions
    done = Conclusions()
    with open_session(context) as session:
        checker = Checker(code, analysis.findings, session.deadline)
        investigator = Investigator(session, checker, Memory(code, earlier), spec.step_limit)
        for finding in sorted((each for each in analysis.findings if each.verdict == "unknown"), key=_priority):
            done.conclusions.append(investigator.conclude(finding))
            save(folder.conclusions, done)  # should time run out, what was concluded so far still counts
    save(folder.remembered, Conclusions(conclusions=[each for each in done.conclusions if each.fingerprint]))
    unfinished = [each for each in done.conclusions if not each.fingerprint]
    causes = " ".join(dict.fromkeys(each.trace[-1].detail for each in unfinished))
    return InvestigateOutput(
        decided=sum(each.verdict != "unknown" for each in done.conclusions),
        reused=sum(each.reused for each in done.conclusions),
        warnings=[f"The model did not settle {len(unfinished)} of {len(done.conclusions)}. {causes}"] * bool(causes),
    )


def _priority(finding: AuditFinding) -> tuple[bool, bool, str, str]:
    """Tokens may run out, so they go first to the product's code, and to doubts that reading can settle."""
    is_readable = any(doubt.kind == "dynamic" for doubt in finding.doubts)
    return finding.tests_only, not is_readable, finding.package, finding.id
