"""`reachability`: judge each advisory by whether the project's code can get to the code at fault."""

from stage_runner.context import StageContext
from stage_runner.contracts.audit import AuditFolder, AuditResult, Inventory, Matches, ReachabilityOutput
from stage_runner.contracts.declaration import NoParams
from stage_runner.documents import load, save
from stage_runner.reachability.judging import judge

SHARE_OF_TIME = 0.9
STALE_DAYS = 30


def run(context: StageContext, params: NoParams) -> ReachabilityOutput:
    folder = AuditFolder(context.folder)
    inventory, matches = load(folder.inventory, Inventory), load(folder.matches, Matches)
    result = AuditResult(
        findings=judge(context.folder, matches.advisories, seconds=context.seconds_left * SHARE_OF_TIME),
        dependencies=inventory.dependencies,
        dependency_files=inventory.files,
        advisory_data=matches.data,
        warnings=inventory.warnings,
    )
    if (age := matches.data.age_days or 0) > STALE_DAYS:
        result.warnings.append(f"The advisories are {age} days old, so those published since are missing.")
    save(folder.analysis, result)
    return ReachabilityOutput(unknown=sum(finding.verdict == "unknown" for finding in result.findings))
