"""From what the analysis reached to a verdict on one advisory."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, starmap
from typing import Literal

from stage_runner.contracts.audit import Advisory, AuditFinding, Dependency, Doubt, Step, VulnerableSymbol
from stage_runner.reachability.flow.engine import Flow
from stage_runner.reachability.flow.paths import Path, path_to, path_to_site, step
from stage_runner.reachability.flow.program import SourceFile
from stage_runner.reachability.flow.values import Frame, Level, Site
from stage_runner.reachability.locating.location import NEGLIGIBLE, Location
from stage_runner.reachability.locating.outline import Definition
from stage_runner.reachability.sightings import Sighting, Watch, doubted, proved

LOADING = re.compile(r"CDLL|dlopen|[Ll]oad_?([Ll]ibrary|op_library)|ExtensionFileLoader")
SYMBOL_KINDS: dict[str, Literal["class", "variable"]] = {"class": "class", "variable": "variable"}
MAX_SYMBOLS = 20
MAX_DOUBTS = 4


@dataclass(frozen=True)
class Lead:
    """A way in which the vulnerable code runs, or may."""

    level: Level
    path: Path
    reason: str
    doubt: str | None = None  # its kind; None for a proof
    at: int = -1  # the step that the doubt is about

    @property
    def in_tests(self) -> bool:
        return self.level >= Level.CERTAIN_IN_TESTS


@dataclass
class Judge:
    flow: Flow
    dependencies: list[Dependency]

    def are_settled(self, located: list[tuple[Advisory, Location]]) -> bool:
        """Each is proved or, once no more proofs can come from outside the tests, in doubt."""
        watch, is_late = Watch(self.flow), self.flow.level > Level.CERTAIN

        def is_settled(advisory: Advisory, location: Location) -> bool:
            sightings = watch.sightings(location)
            if proved(location, sightings) is Level.CERTAIN:
                return True
            doubts = chain(
                self._native(advisory.package, location), self._other_doubts(advisory, location, finished=True)
            )
            is_doubted = doubted(location, sightings) in (Level.CERTAIN, Level.POSSIBLE)
            return is_late and (is_doubted or any(not each.in_tests for each in doubts))

        return all(starmap(is_settled, located))

    @cached_property
    def _watch(self) -> Watch:
        return Watch(self.flow)

    def finding(self, advisory: Advisory, location: Location, *, finished: bool) -> AuditFinding:
        sightings = self._watch.sightings(location)
        leads = [*self._reached(location, sightings), *self._native(advisory.package, location)]
        leads += self._other_doubts(advisory, location, finished=finished)
        leads.sort(key=lambda lead: (lead.in_tests, lead.doubt is not None))
        symbols = _symbols(location, without=() if leads else sightings)
        finding = AuditFinding(**dict(advisory), verdict="unknown", reason="", symbols=symbols[:MAX_SYMBOLS])
        if not leads:
            return self._unreachable(finding, len(symbols))
        first = leads[0]
        finding.reason, finding.evidence, finding.tests_only = first.reason, first.path.steps, first.in_tests
        if first.doubt is None:
            finding.verdict = "reachable"
        else:
            finding.doubts = list({lead.reason: _doubt(lead) for lead in leads if lead.doubt}.values())[:MAX_DOUBTS]
        return finding

    def _reached(self, location: Location, sightings: dict[Definition, Sighting]) -> Iterator[Lead]:
        level, doubtful = proved(location, sightings), doubted(location, sightings)
        order = sorted(
            sightings.items(),
            key=lambda each: (location.suspects[each[0]].confidence, each[1].level, -location.suspects[each[0]].share),
        )
        proofs = [each for each in order if level is not None and each[1].level.suffices_for(level)]
        doubts = [each for each in order if not location.suspects[each[0]].is_gateway and doubtful is not None]
        for is_proof, (definition, (frame, seen, line)) in [
            *((True, each) for each in proofs[:1]),
            *((False, each) for each in doubts[:MAX_DOUBTS]),
        ]:
            title, why = f"{definition.source.module}.{definition.name}", location.suspects[definition].reasons[0]
            reading = [step(frame.code.source, line, frame.code.title, f"uses {title}")] * bool(line)
            path = path_to(frame, seen, *reading, step(definition.source, definition.line, title, f"vulnerable: {why}"))
            if is_proof and level is not None:
                yield Lead(level, path, f"{_start(path)} leads to {title}: {why}.")
            elif seen.is_certain:
                reason = f"{_start(path)} leads to {title}, which may or may not be at fault: {why}."
                yield Lead(max(seen, doubtful or seen), replace(path, certain=len(path.steps) - 1), reason, "unlocated")
            else:
                at = path.steps[min(path.certain, len(path.steps) - 1)]
                cause = path.doubt or "the way there depends on values that are not known"
                reason = f"{title} may run: at {at.file}:{at.line}, {cause}."
                yield Lead(max(seen, doubtful or seen), path, reason, "dynamic", path.certain)

    def _native(self, package: str, location: Location) -> Iterator[Lead]:
        for used, (site, level) in self.flow.stdlib.native_uses.items():
            if used.native == package and level.is_certain and used.name.rpartition(".")[2] in location.names:
                path = path_to_site(site, level, f"calls {used.name}, which is compiled")
                yield Lead(level, path, f"{_start(path)} leads to {used.name}, which the advisory names.")
        loaded = self._loaded(package) if location.may_be_native else []
        # Where the compiled modules are not known by name, or are loaded without an import, any use counts.
        is_named = loaded and self.flow.program.packages[package].release.native_modules
        uses = [
            (Site(each, 1), each.level) for each in loaded if not is_named or LOADING.search(each.code.source.text())
        ]
        uses += filter(None, [self.flow.imports.native.get(package)])
        if location.may_be_native and uses:
            found = min(reversed(uses), key=lambda use: use[1])
            reason = f"The fault may be in the compiled code of {package}, which cannot be followed."
            yield _lead_at(*found, reason, "native")

    def _other_doubts(self, advisory: Advisory, location: Location, *, finished: bool) -> Iterator[Lead]:
        flow, package = self.flow, advisory.package
        dependency = next(
            each for each in self.dependencies if (each.name, each.version) == (package, advisory.version)
        )
        loaded = self._loaded(package)
        if dependency.unavailable:
            yield _lead(f"The code of {package} cannot be read: {dependency.unavailable}.", "unreadable")
        if location.is_malware:
            yield _lead(
                "The advisory is about malicious code, which can run when the package is installed.", "malicious"
            )
        if location.gap and not loaded and (compiled := flow.imports.native.get(package)):
            yield _lead_at(*compiled, f"{package} is imported. {location.gap}", "unlocated")
        if location.gap and loaded:
            frame = min(loaded, key=lambda each: each.level)
            path = path_to(frame, frame.level, step(frame.code.source, 1, frame.code.title, "is imported"))
            yield Lead(frame.level, path, f"{package} is imported. {location.gap}", "unlocated")
        for site, level in flow.unbounded:
            yield _lead_at(
                site, level, f"Any code may run: at {site.frame.code.source.file}:{site.line}, {site.why}.", "dynamic"
            )
        missing = [each.name for each in self.dependencies if each.unavailable and each.name != package]
        for module, (site, level) in list(flow.imports.missing.items())[:1] if missing else ():
            reason = (
                f"The project imports {module}, which may be {' or '.join(missing[:3])}, whose code cannot be read."
            )
            yield _lead_at(site, level, reason, "unreadable")
        if not loaded and dependency.direct and self._is_program(package):
            yield _lead(f"Nothing imports {package}, but it is a program, which may be run on its own.", "program")
        if not finished:
            yield _lead("The analysis ran out of time. Give it more with --time.", "limit")

    def _loaded(self, package: str) -> list[Frame]:
        modules = self.flow.imports.modules
        return [module.frame for source, module in modules.items() if source.package == package and module.frame]

    def _is_program(self, package: str) -> bool:
        """Many libraries bring a small tool. A server or a tool is started by its own name, or has no library."""
        if (found := self.flow.program.packages.get(package)) is None:
            return False
        scripts = found.release.entry_points.get("console_scripts", {})
        return not found.release.imports or any(
            name in (package, f"{package}d", f"{package}-serve") for name in scripts
        )

    def _unreachable(self, finding: AuditFinding, count: int) -> AuditFinding:
        finding.verdict = "unreachable"
        shown = [each for each in finding.symbols if each.confidence == finding.symbols[0].confidence][:3]
        finding.evidence = [
            Step(
                **each.model_dump(include={"file", "line", "package", "path"}), function=each.name, note="is never run"
            )
            for each in shown
        ]
        loaded: set[SourceFile] = {frame.code.source for frame in self._loaded(finding.package)}
        names = ", ".join(each.name for each in shown) + (
            f" and {count - len(shown)} more" if count > len(shown) else ""
        )
        if not loaded and finding.package not in self.flow.imports.native:
            finding.grounds = "not_imported"
            finding.reason = f"Neither the project nor any code that it can run imports {finding.package}."
        elif (
            not any(source.path == each.path for source in loaded for each in finding.symbols) and count <= MAX_SYMBOLS
        ):
            finding.grounds = "not_imported"
            finding.reason = f"The vulnerable code ({names}) is in modules that nothing imports."
        else:
            finding.grounds = "not_called"
            finding.reason = (
                f"{finding.package} is imported, but no code that the project can run calls the vulnerable code "
                f"({names}), or hands it to anything that could."
            )
        return finding


def _lead(reason: str, kind: str) -> Lead:
    return Lead(Level.POSSIBLE, Path([]), reason, kind)


def _lead_at(site: Site, level: Level, reason: str, kind: str) -> Lead:
    path = path_to_site(site, level, site.why or "imports it")
    return Lead(level, path, reason, kind)


def _start(path: Path) -> str:
    first = next((each for each in reversed(path.steps) if each.package is None), path.steps[0])
    return f"{first.file}:{first.line}"


def _doubt(lead: Lead) -> Doubt:
    steps = lead.path.steps
    at = steps[min(lead.at, len(steps) - 1)].model_dump(include={"file", "line", "package", "path"}) if steps else None
    return Doubt.model_validate(
        {"kind": lead.doubt, "reason": lead.reason, "at": at, "path": steps[: lead.path.certain]}
    )


def _symbols(location: Location, without: Container[Definition]) -> list[VulnerableSymbol]:
    symbols = [
        VulnerableSymbol(
            **dict(definition.source.place(definition.line)),
            name=f"{definition.source.module}.{definition.name}",
            kind=SYMBOL_KINDS.get(definition.kind, "function"),
            confidence=suspect.confidence,
            reasons=suspect.reasons[:3],
        )
        for definition, suspect in location.suspects.items()
        if definition not in without and (suspect.confidence == "likely" or suspect.share >= NEGLIGIBLE / 4)
    ]
    return sorted(symbols, key=lambda symbol: symbol.confidence)
