"""Where the analysis met an advisory's suspects, and whether that is enough of them."""

from collections.abc import Iterator
from typing import NamedTuple

from stage_runner.reachability.flow.engine import Flow
from stage_runner.reachability.flow.scopes import Code
from stage_runner.reachability.flow.using import Use
from stage_runner.reachability.flow.values import UNKNOWN, Frame, Instance, Level
from stage_runner.reachability.locating.location import MOST, NEGLIGIBLE, Location
from stage_runner.reachability.locating.outline import Definition


class Sighting(NamedTuple):
    frame: Frame
    level: Level
    line: int = 0  # of a variable: where the frame reads it


class Watch:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._use = flow, Use(flow)
        self._instances: dict[object, list[Instance]] = {}
        for instance in (each for each in flow.classes.instances if self.counts(each.frame)):
            for ancestor in instance.of.order:
                self._instances.setdefault((ancestor.frame.code.source, ancestor.frame.code.name), []).append(instance)

    def sightings(self, location: Location) -> dict[Definition, Sighting]:
        """What runs only while a dependency is imported gets no input. It counts if it is the leading function."""
        found, lead = {}, max((each.share for each in location.suspects.values()), default=0)
        for definition, suspect in location.suspects.items():
            is_leader = definition.kind == "function" and suspect.share == lead
            seen = [
                Sighting(frame, max(level, earliest), line)
                for frame, earliest, line in self._frames(definition)
                if (level := self._use.level_with_imports(frame) if is_leader else self._use.level(frame)) is not None
                if max(level, earliest).is_certain or self.counts(frame)
            ]
            if seen:
                found[definition] = min(seen, key=lambda each: (each.level, self._use.level(each.frame) is None))
        return found

    def counts(self, frame: Frame) -> bool:
        level = self._use.level(frame)
        return (level is not None and level.is_certain) or self._flow.demand.is_asked(frame.code.origin)

    def _frames(self, definition: Definition) -> Iterator[Sighting]:
        """A class counts once it or a subclass is made, or a method runs on one of them."""
        name, is_class = definition.name, definition.kind == "class"
        if definition.kind == "variable":
            yield from self._readers(definition)
        for code in self._flow.codes.get(definition.source, {}).values():
            if code.name == name or (is_class and code.name.startswith(f"{name}.")):
                yield from (Sighting(frame, frame.level) for frame in code.frames)
        instances = self._instances.get((definition.source, name), []) if is_class else []
        yield from (Sighting(each.frame, each.frame.level) for each in instances)
        levels: dict[object, Level] = {each: each.frame.level for each in instances}
        if levels:
            levels[UNKNOWN] = max(min(levels.values()), Level.POSSIBLE)
        for family in {ancestor.frame.code: None for each in instances for ancestor in each.of.order}:
            for frame, receiver in self._method_frames(family):
                yield from (Sighting(frame, levels[each]) for each in frame.cells[receiver].values if each in levels)

    def _readers(self, variable: Definition) -> Iterator[Sighting]:
        for source, module in self._flow.imports.modules.items():
            if source.package == variable.source.package and module.frame and variable.name in module.frame.cells:
                readers = module.frame.cells[variable.name].readers
                yield from (Sighting(each.frame, each.frame.level, each.line) for each in readers)

    def _method_frames(self, family: Code) -> Iterator[tuple[Frame, str]]:
        for code in self._flow.codes[family.source].values():
            if code.frames and code.name.rpartition(".")[0] == family.name and not code.is_class:
                for first in code.node.args.args[:1]:  # type: ignore[union-attr]
                    yield from ((frame, first.arg) for frame in code.frames)


def doubted(location: Location, sightings: dict[Definition, Sighting]) -> Level | None:
    """The first phase in which the vulnerable code could not be ruled out."""
    return next((level for level in Level if location.share_of(_seen(sightings, level)) >= NEGLIGIBLE), None)


def proved(location: Location, sightings: dict[Definition, Sighting]) -> Level | None:
    """The first phase in which it was shown to run."""
    may_run = doubted(location, sightings) is not None
    for level in (each for each in Level if each.is_certain):
        seen = _seen(sightings, level)
        has_likely = any(location.suspects[each].confidence == "likely" for each in seen)
        if (has_likely and may_run) or (location.share_of(seen) >= MOST and not location.gap):
            return level
    return None


def _seen(sightings: dict[Definition, Sighting], level: Level) -> list[Definition]:
    return [each for each, sighting in sightings.items() if sighting.level.suffices_for(level)]
