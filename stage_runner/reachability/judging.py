"""The whole analysis of a task's folder: locate each advisory's code, follow the project's, and judge."""

import gc
import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, partial

from stage_runner.contracts.audit import Advisory, AuditFinding, AuditFolder, Dependency, Inventory
from stage_runner.contracts.folder import TaskFolder
from stage_runner.documents import load
from stage_runner.reachability.dependencies.layout import MANIFEST, Release
from stage_runner.reachability.flow.engine import Flow
from stage_runner.reachability.flow.entries import explore
from stage_runner.reachability.flow.program import Package, Program
from stage_runner.reachability.flow.relevance import bystanders
from stage_runner.reachability.locating.choosing import locate
from stage_runner.reachability.locating.location import Location
from stage_runner.reachability.verdicts import Judge


def judge(
    task: TaskFolder, advisories: list[Advisory], overlay: Mapping[str, str] | None = None, seconds: float = 600
) -> list[AuditFinding]:
    """In the order of `advisories`. `overlay` has text to read in place of files, by their paths in the folder."""
    folder, deadline = AuditFolder(task), time.monotonic() + seconds
    dependencies = load(folder.inventory, Inventory).dependencies
    advisories = [Advisory(**{name: getattr(each, name) for name in Advisory.model_fields}) for each in advisories]

    @cache
    def package(name: str, version: str) -> Package:
        release = folder.release(name, version)
        return Package.at(name, load(release / MANIFEST, Release), release, task.root, overlay or {})

    def location(advisory: Advisory, installed: Package | None) -> Location:
        compared = advisory.compared and (
            package(advisory.package, advisory.compared[0]),
            package(advisory.package, advisory.compared[1]),
        )
        try:
            return locate(advisory, installed, compared) if installed else Location()
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            # One odd release must not cost a user every other verdict.
            logging.exception("The releases around %s could not be compared", advisory.id)
            return Location(gap="The releases on both sides of the fix could not be compared.")

    findings: dict[int, AuditFinding] = {}
    gc.disable()  # the analysis only ever adds objects, and collecting among millions of them would double its time
    try:
        for chosen in _environments(dependencies):
            releases = {(each.name, each.version) for each in chosen}
            due = {
                at: each
                for at, each in enumerate(advisories)
                if at not in findings and (each.package, each.version) in releases
            }
            if not due:
                continue
            packages = {each.name: package(each.name, each.version) for each in chosen if not each.unavailable}
            locations = {at: location(each, packages.get(each.package)) for at, each in due.items()}
            passed_over = bystanders(packages.values(), {each.package for each in due.values()})
            flow = Flow(Program.of(task.source, list(packages.values()), overlay or {}, passed_over), deadline)
            judgement = Judge(flow, chosen)
            finished = explore(flow, partial(judgement.are_settled, [(due[at], locations[at]) for at in due]))
            findings |= {at: judgement.finding(each, locations[at], finished=finished) for at, each in due.items()}
    finally:
        gc.freeze()
        gc.enable()
    return [findings[at] for at in range(len(advisories))]


def _environments(dependencies: list[Dependency]) -> list[list[Dependency]]:
    """A lock file may hold several versions of a package, for different platforms. Each is analysed in its turn."""
    versions = defaultdict(list)
    for dependency in dependencies:
        versions[dependency.name].append(dependency)
    turns = range(max(map(len, versions.values()), default=0))
    return [[each[min(turn, len(each) - 1)] for each in versions.values()] for turn in turns]
