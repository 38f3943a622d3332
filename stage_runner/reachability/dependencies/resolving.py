"""From what a project declares to the releases that it would install."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from stage_runner.contracts.audit import Dependency
from stage_runner.contracts.base import ProblemError
from stage_runner.reachability.dependencies.declared import Declared, Wanted, bad_file
from stage_runner.reachability.dependencies.index import UnavailableError
from stage_runner.reachability.dependencies.layout import Release
from stage_runner.reachability.dependencies.origins import Origins
from stage_runner.reachability.dependencies.releases import PARALLEL_DOWNLOADS, Releases
from stage_runner.reachability.dependencies.versions import (
    allows_python,
    applies,
    applies_somewhere,
    parse_version,
    sortable,
)

MAX_ROUNDS = 40
MAX_DEPENDENCIES = 5000
NO_VERSION = "it comes from a URL or from outside the source, with no version"
SAFE_VERSION = re.compile(r"[\w.!+-]{1,100}", re.ASCII)


@dataclass
class Demand:
    """All that is asked of one package."""

    wanted: list[Wanted] = field(default_factory=list)
    specifiers: list[SpecifierSet] = field(default_factory=list)


class Resolver:
    """Pins are taken as they are. Anything else gets the newest release that fits, as a fresh install would."""

    def __init__(self, declared: Declared, releases: Releases, python: str, *, python_is_given: bool) -> None:
        self._declared, self._origins, self._python = declared, Origins(declared, releases), python
        self._wanted = [
            wanted
            for wanted in declared.wanted
            if wanted.name not in declared.own_names or wanted.locked
            if applies_somewhere(wanted.requirement.marker, python if python_is_given else None)
        ]
        self._fetched: dict[tuple[str, str], Release | str] = {}  # or why it could not be had

    def resolve(self) -> list[Dependency]:
        chosen: list[Dependency] = []
        with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
            for _ in range(MAX_ROUNDS):
                demands = self._demands(chosen)
                if len(demands) > MAX_DEPENDENCIES:
                    raise ProblemError("bad_source", f"The project has more than {MAX_DEPENDENCIES:,} dependencies.")
                before, chosen = chosen, [each for some in pool.map(self._choose, demands.items()) for each in some]
                if chosen == before:
                    break
            else:
                self._declared.warnings.append("The unpinned versions do not settle. Audit a lock file instead.")
        self._note_dependents(chosen)
        self._warn_of_unmet(chosen)
        self._declared.warnings += self._origins.warnings()
        return sorted(chosen, key=lambda each: (each.name, sortable(each.version)))

    def _demands(self, chosen: list[Dependency]) -> dict[str, Demand]:
        demands: dict[str, Demand] = defaultdict(Demand)
        for wanted in self._wanted:
            demands[wanted.name].wanted.append(wanted)
        by_name = defaultdict(list)
        for dependency in chosen:
            by_name[dependency.name].append(dependency)
        pending = [wanted.requirement for wanted in self._wanted]
        followed: set[tuple[str, str]] = set()
        while pending:
            requirement = pending.pop()
            if (name := canonicalize_name(requirement.name)) in self._declared.own_names and name not in demands:
                continue
            demands[name].specifiers.append(requirement.specifier)
            for extra in ("", *requirement.extras):
                if (name, extra) not in followed and not any(each.locked for each in demands[name].wanted):
                    followed.add((name, extra))
                    needs = [need for dependency in by_name[name] for need in self._requirements(dependency)]
                    pending += [need for need in needs if applies(need.marker, self._python, extra)]
        for constraint in self._declared.constraints:
            if constraint.name in demands and applies(constraint.requirement.marker, self._python):
                demands[constraint.name].specifiers.insert(0, constraint.requirement.specifier)
        return demands

    def _requirements(self, dependency: Dependency) -> list[Requirement]:
        release = self._fetched.get((dependency.name, dependency.version))
        return list(filter(None, map(_requirement, release.requires))) if isinstance(release, Release) else []

    def _choose(self, item: tuple[str, Demand]) -> list[Dependency]:
        name, demand = item
        pins = {parse_version(each.pin) or each.pin: each for each in reversed(demand.wanted) if each.pin}
        first = demand.wanted[0] if demand.wanted else None
        if pins:
            return [self._dependency(name, each.pin or "", demand, each) for each in pins.values()]
        if any(each.elsewhere for each in demand.wanted):
            return [self._dependency(name, "", demand, first, unavailable=NO_VERSION)]
        version, why = self._newest(name, demand)
        if not version:
            return [self._dependency(name, "", demand, first, unavailable=why)]
        return [self._dependency(name, version, demand, first).model_copy(update={"assumed": why})]

    def _newest(self, name: str, demand: Demand) -> tuple[str, str]:
        try:
            listed = self._origins.candidates(name, demand.wanted)
        except UnavailableError as failure:
            remedy = "Check the package index (pip's configuration, or HARROW_PACKAGE_INDEX), or audit a lock file."
            message = f"{name} is not pinned, and the package index cannot be asked for it: {failure}."
            raise ProblemError("index_unavailable", message, remedy) from None
        if isinstance(listed, str):
            return "", listed
        if not (files := [file for file in listed if parse_version(file.version)]):
            return "", "the package index has no such package"
        # The project's own word weighs most. Of its dependencies' demands, those that conflict with it are dropped.
        met = SpecifierSet()
        for specifier in [*(each.requirement.specifier for each in demand.wanted), *demand.specifiers]:
            if fitting := [file for file in files if specifier.contains(file.version, prereleases=True)]:
                files, met = fitting, met & specifier
            elif any(specifier == each.requirement.specifier for each in demand.wanted):
                return "", f"the package index has no release that meets {specifier}"
        best = max(
            files,
            key=lambda file: (
                not file.yanked,
                allows_python(file.requires_python or "", self._python),
                not sortable(file.version).is_prerelease,
                sortable(file.version),
            ),
        )
        return best.version, f"the newest release{f' that meets {met}' if met else ''} for Python {self._python}"

    def _dependency(
        self, name: str, version: str, demand: Demand, declared: Wanted | None, unavailable: str | None = None
    ) -> Dependency:
        if version and declared and not SAFE_VERSION.fullmatch(version):
            raise bad_file(declared.file, f"gives {name} the version {version[:40]!a}, which is none")
        wanted = [each for each in demand.wanted if not each.pin or sortable(each.pin) == sortable(version)]
        if declared and (declared.elsewhere or any(each.elsewhere and each.pin for each in wanted)):
            unavailable = unavailable or "it comes from a repository, not from a package index"
        if not unavailable and (name, version) not in self._fetched:
            try:
                self._fetched[name, version] = self._origins.fetch(name, version, wanted)
            except UnavailableError as failure:
                self._fetched[name, version] = str(failure)
        release = unavailable or self._fetched[name, version]
        return Dependency(
            name=name,
            version=version,
            direct=any(each.direct for each in demand.wanted),
            declared_in=declared.file if declared else None,
            declared_line=declared.line if declared else None,
            imports=release.imports if isinstance(release, Release) else [],
            unavailable=release if isinstance(release, str) else None,
        )

    def _note_dependents(self, chosen: list[Dependency]) -> None:
        needs = [(dependency.name, need) for dependency in chosen for need in self._requirements(dependency)]
        asked = [wanted.requirement for wanted in self._wanted]
        asked += [need for _, need in needs if applies(need.marker, self._python)]
        extras: dict[str, set[str]] = defaultdict(lambda: {""})
        for requirement in asked:
            extras[canonicalize_name(requirement.name)] |= requirement.extras
        certain: dict[str, set[str]] = defaultdict(set)
        possible: dict[str, set[str]] = defaultdict(set)
        for name, need in needs:
            is_met = any(applies(need.marker, self._python, extra) for extra in extras[name])
            (certain if is_met else possible)[canonicalize_name(need.name)].add(name)
        for dependency in chosen:
            # A lock file does not always say which extra or platform an entry is for.
            dependents = certain[dependency.name] or (set() if dependency.direct else possible[dependency.name])
            dependency.required_by = sorted(dependents - {dependency.name})
            dependency.direct |= not dependency.required_by

    def _warn_of_unmet(self, chosen: list[Dependency]) -> None:
        """A pin stands for every mention of its package, which is wrong where a lock file is out of date."""
        versions: dict[str, list[Version]] = defaultdict(list)
        for dependency in chosen:
            versions[dependency.name] += filter(None, [parse_version(dependency.version)])
        for wanted in self._wanted:
            specifier, audited = wanted.requirement.specifier, versions[wanted.name]
            if audited and not wanted.pin and not any(specifier.contains(each, prereleases=True) for each in audited):
                self._declared.warnings.append(
                    f"{wanted.file} asks for {wanted.name}{specifier}, but {audited[0]} is pinned and was audited."
                )


@cache
def _requirement(text: str) -> Requirement | None:
    """Older releases have limits that are no longer valid, such as `>dev`, and need the package all the same."""
    for attempt in (text, re.sub(r"[(<>=!~][^;]*", "", text, count=1)):
        with suppress(InvalidRequirement):
            return Requirement(attempt)
    return None
