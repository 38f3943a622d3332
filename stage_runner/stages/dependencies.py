"""`dependencies`: work out which releases the project installs, and fetch their Python files."""

from stage_runner.context import StageContext
from stage_runner.contracts.audit import AuditFolder, DependenciesOutput, Inventory
from stage_runner.contracts.declaration import NoParams
from stage_runner.documents import save
from stage_runner.reachability.dependencies.resolving import Resolver
from stage_runner.reachability.dependencies.session import open_downloads, python_for


def run(context: StageContext, params: NoParams) -> DependenciesOutput:
    given = context.request.spec.python_version
    with open_downloads(context) as (declared, releases):
        python = given or python_for(declared)
        dependencies = Resolver(declared, releases, python, python_is_given=bool(given)).resolve()
    warnings = list(dict.fromkeys(declared.warnings))
    if not dependencies:
        warnings.append(f"No dependency is declared in {', '.join(declared.files)}.")
    for each in dependencies:
        if not each.version:
            warnings.append(f"{each.name} was not audited: {each.unavailable}.")
        elif each.unavailable:
            warnings.append(f"The code and requirements of {each.name} {each.version} are missing: {each.unavailable}.")
    inventory = Inventory(files=declared.files, python_version=python, dependencies=dependencies, warnings=warnings)
    save(AuditFolder(context.folder).inventory, inventory)
    return DependenciesOutput(dependencies=len(dependencies))
