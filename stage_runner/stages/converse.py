"""`converse`: answer one question about a finished task."""

from stage_runner.consulting.session import open_session
from stage_runner.context import StageContext
from stage_runner.contracts.audit import AuditFolder, AuditResult
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.investigation import REPORTS, AgentFolder, AskResult, Conclusions, Subject
from stage_runner.documents import load, save
from stage_runner.investigation.applying import key_of
from stage_runner.investigation.checking import Checker
from stage_runner.investigation.code import Code
from stage_runner.investigation.conversation import Conversation
from stage_runner.investigation.investigator import Investigator
from stage_runner.investigation.memory import Memory, read_conclusions


def run(context: StageContext, params: NoParams) -> AskResult:
    folder, spec = AgentFolder(context.folder), context.request.spec
    subject, analysed = load(folder.subject, Subject), AuditFolder(context.folder).analysis
    analysis = load(analysed, AuditResult) if subject.kind == "audit" and analysed.exists() else None
    installed = [(each.name, each.version) for each in analysis.dependencies] if analysis else []
    findings = analysis.findings if analysis else []
    code = Code(context.folder, installed, [name for name in REPORTS if (context.folder.root / name).is_dir()])
    # From inputs/, which no stage can change, so that running again starts from the same knowledge.
    earlier = read_conclusions(context.folder.root, folder.recalled).conclusions
    standing = {key_of(each): each for each in earlier}
    assert spec.goal
    with open_session(context) as session:
        checker = Checker(code, findings, session.deadline)
        investigator = Investigator(session, checker, Memory(code, earlier), spec.step_limit)
        result = Conversation(investigator, subject, findings, standing, spec.goal).reply()
    settled = {key_of(each): each for each in result.conclusions if each.fingerprint and each.verdict == each.claimed}
    save(folder.conclusions, Conclusions(conclusions=list((standing | settled).values())))
    save(context.folder.run_summary, result)
    return result
