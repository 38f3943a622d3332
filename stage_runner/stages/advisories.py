"""`advisories`: find what is known against the dependencies, and fetch the releases on both sides of each fix."""

from contextlib import closing

from stage_runner.context import StageContext
from stage_runner.contracts.audit import AdvisoriesOutput, AuditFolder, Inventory, Matches
from stage_runner.contracts.declaration import NoParams
from stage_runner.documents import load, save
from stage_runner.fetching.cache import DownloadCache
from stage_runner.fetching.osv import OsvApi
from stage_runner.reachability.advisories import feeds, records
from stage_runner.reachability.advisories.fixes import fetch_fixes
from stage_runner.reachability.dependencies.session import open_downloads


def run(context: StageContext, params: NoParams) -> AdvisoriesOutput:
    folder = AuditFolder(context.folder)
    dependencies = load(folder.inventory, Inventory).dependencies
    installed = [(each.name, each.version) for each in dependencies if each.version]
    if context.request.spec.advisories:
        found, data = feeds.from_zip(folder.advisory_zip, installed)
    else:
        certificates = folder.certificates if folder.certificates.exists() else None
        with closing(OsvApi(context.seconds_left, certificates=certificates)) as api:
            found, data = feeds.from_api(api, DownloadCache(context.folder), installed)
    advisories = [each for release in installed for each in records.advisories(*release, found[release])]
    readable = {(each.name, each.version) for each in dependencies if not each.unavailable}
    with open_downloads(context) as (_, releases):
        fetch_fixes([each for each in advisories if (each.package, each.version) in readable], releases, found)
    save(folder.matches, Matches(data=data, advisories=advisories))
    return AdvisoriesOutput(advisories=len(advisories))
