"""A crash, cut down to the calls that it needs."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from stage_runner.contracts.api import Api
from stage_runner.contracts.crashes import Trace
from stage_runner.crashes.case import Case
from stage_runner.crashes.evidence import entry_of
from stage_runner.crashes.replay import Replayer
from stage_runner.crashes.signature import plain_name
from stage_runner.crashes.syntax import read_source
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.fields import Field
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import Program
from stage_runner.synthesis.traces import CallTrace, TracedCall


class Made(NamedTuple):
    call: Call
    traced: TracedCall


@dataclass
class Scene:
    case: Case
    replayer: Replayer
    program: Program
    calls: CallTrace
    trace: Trace
    _returned: dict[str, set[str]] = field(default_factory=dict)

    @property
    def knowledge(self) -> Knowledge:
        return self.case.bench.knowledge

    @property
    def api(self) -> Api:
        return self.knowledge.catalog.api

    @cached_property
    def made(self) -> list[Made]:
        return [Made(self.knowledge.catalog.by_id[traced.id], traced) for traced in self.calls.calls]

    @cached_property
    def distinct(self) -> list[Call]:
        return list(dict.fromkeys(each.call for each in self.made))

    @cached_property
    def at_fault(self) -> int:
        """Which call faulted, or allocated what leaked. One past the last where that was a destructor."""
        entry = entry_of(self.trace.stack)
        if self.trace.family == "leak" and entry:
            named = (at for at, each in enumerate(self.made) if each.call.name == plain_name(entry.function))
            return max(named, default=len(self.made))
        return len(self.made) - (not self.made[-1].traced.returned)

    @property
    def culprit(self) -> Call:
        return self.made[min(self.at_fault, len(self.made) - 1)].call

    def returned_by(self, call: Call) -> set[str]:
        """The named constants that the file which defines it returns anywhere."""
        file, bench = call.function.file, self.case.bench
        if file not in self._returned:
            lines = (line for line in read_source(bench.sources.tree / file).lines if "return" in line)
            self._returned[file] = {name for line in lines for name in re.findall(r"\w+", line)} & {*self.api.integers}
        return self._returned[file]

    def fields_of(self, call: Call) -> list[Field]:
        return self.knowledge.step_of(call).fields
