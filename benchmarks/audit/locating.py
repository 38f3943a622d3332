"""How often the fix is picked out of the fixed release, and the weights that do it best.

    python -m benchmarks.audit.locating --advisories ZIP [--fit] [--scratch DIR]

The figures are cross-validated: each fifth of the advisories is judged with weights fitted to the others.
"""

import argparse
import gc
import math
import os
import tomllib
import zipfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from control_plane.package_index import audit_environment
from stage_runner.contracts.audit import AuditFolder
from stage_runner.contracts.folder import TaskFolder
from stage_runner.fetching.web import Web
from stage_runner.reachability.advisories import records
from stage_runner.reachability.dependencies.releases import Releases
from stage_runner.reachability.flow.program import Package
from stage_runner.reachability.locating.choosing import UNSURE, leading, pooled_cures
from stage_runner.reachability.locating.location import NEGLIGIBLE
from stage_runner.reachability.locating.naming import named_code
from stage_runner.reachability.locating.rating import Evidence
from stage_runner.reachability.locating.wording import Wording

FIXES = Path(__file__).with_name("fixes.toml")
# What the fit starts from and is drawn back to. Without it, the shared words would take these clues' due.
EXPECTED = {
    "named": 2,
    "class named": 1,
    "module named": 1,
    "helper of named": 1,
    "words of its name": 1,
    "has a name": 0.5,
    "only text": -1,
}
FOLDS, STEPS = 5, 60


def gather(advisories, scratch):
    """For each advisory: its evidence, the changes that are the fix, and whether it names code."""
    folder = AuditFolder(TaskFolder(scratch))
    folder.task.cache.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(advisories) as archive, closing(Web(3600, "index_unavailable", "", None)) as web:
        releases = Releases(folder, web, [])
        for name, case in tomllib.loads(FIXES.read_text()).items():
            package, *versions = case["releases"].split()
            before, after = (
                Package.at(package, releases.fetch(package, each), folder.release(package, each), scratch, {})
                for each in versions
            )
            record = records.Record.model_validate_json(archive.read(f"{name}.json"))
            wording = Wording.of(records.advisories(package, versions[0], [record])[0], before.release.imports)
            named = named_code(wording, before)
            evidence = Evidence.of(wording, named, before, after)
            fix = {each for each in evidence.changes if label(each.definition) in case["fix"]}
            assert bool(fix) == bool(case["fix"]), f"the fix of {name} is not among the changes"
            yield evidence, fix, bool(named)


def label(definition):
    return f"{definition.source.module.partition('.')[2]}:{definition.name[:70]}"


def fit(cases):
    """Multinomial logistic regression, by gradient steps that each weight scales for itself (AdaGrad)."""
    weights, squares = Counter(EXPECTED), Counter()
    for _ in range(STEPS):
        slope = Counter({name: EXPECTED.get(name, 0) - weight for name, weight in weights.items()})
        for evidence, fix, _ in cases:
            shares, elsewhere = evidence.shares(weights)
            errors = [((not fix) - elsewhere, evidence.elsewhere)]
            for change, share in shares.items():
                errors.append(((change in fix) / max(len(fix), 1) - share * (1 - elsewhere), evidence.changes[change]))
            for error, clues in errors:
                for name, value in clues.items() if abs(error) > 1e-4 else ():
                    slope[name] += error * value
        for name, value in slope.items():
            squares[name] += value * value
            weights[name] += 0.7 * value / math.sqrt(squares[name] + 1e-9)
    return weights


def count(tally, case, weights):
    evidence, fix, is_named = case
    shares, elsewhere = evidence.shares(weights)
    likely, is_cautious = set(leading(shares, pooled_cures(evidence, shares))), elsewhere >= UNSURE or is_named
    if not fix:
        tally["fix is elsewhere"] += 1
        tally["  and that is suspected, or the advisory names the code"] += is_cautious
        return
    tally["fix is among the changes"] += 1
    tally["  and ranks first"] += max(shares, key=shares.get) in fix
    tally["  and has too small a share to count"] += sum(shares[each] for each in fix) < NEGLIGIBLE and not is_cautious
    tally["changes of the fixes"] += len(fix)
    tally["  called likely"] += len(fix & likely)
    tally["other changes"] += len(shares) - len(fix)
    tally["  wrongly called likely"] += len(likely - fix)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--advisories", type=Path, required=True)
    parser.add_argument("--scratch", type=Path, default=Path("/tmp/harrow-audit-locating"))
    parser.add_argument("--fit", action="store_true", help="print the weights that fit all of them")
    options = parser.parse_args()
    os.environ.update(audit_environment())
    gc.disable()
    cases = list(gather(options.advisories, options.scratch))
    if options.fit:
        print({name: round(weight, 1) for name, weight in sorted(fit(cases).items())})
    tally = Counter()
    for fold in range(FOLDS):
        weights = fit([case for at, case in enumerate(cases) if at % FOLDS != fold])
        for case in sorted(cases[fold::FOLDS], key=lambda case: not case[1]):
            count(tally, case, weights)
    print("\n".join(f"{name}: {number}" for name, number in tally.items()))


if __name__ == "__main__":
    main()
