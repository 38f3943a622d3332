"""Compiling generated source, leaving out the calls that the compiler rejects."""

import re
from collections.abc import Callable
from pathlib import Path

from stage_runner.contracts.ownership import Constraint
from stage_runner.contracts.plan import PlannedHarness
from stage_runner.synthesis.calls import Call, satisfiable
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.rendering import Source, render_harness, write_if_changed
from stage_runner.synthesis.steps import Step
from stage_runner.toolchain.linking import LinkOutcome

MAX_ATTEMPTS = 4
DEFINITION = re.compile(r"static [^=(]*?(\w+)\(")


def compile_pruning(
    planned: PlannedHarness,
    knowledge: Knowledge,
    step_of: Callable[[Call], Step],
    path: Path,
    link: Callable[[], LinkOutcome],
) -> tuple[list[Constraint], str]:
    """Returns the calls to avoid, and the error if the harness cannot be had. `planned` loses those calls."""
    rejected: list[Constraint] = []
    error = ""
    for _ in range(MAX_ATTEMPTS):
        source = render_harness(planned, knowledge.catalog, step_of)
        write_if_changed(path, source.text.encode())
        if (outcome := link()).ok:
            return rejected, ""
        error = first_error(outcome)
        blamed = _blame(source, path.name, outcome.log)
        rejected += [
            Constraint(call=key, kind="avoid", evidence=f"It does not build: {why}") for key, why in blamed.items()
        ]
        if not blamed or not prune(planned, knowledge, set(blamed)):
            break
    return rejected, error


def prune(planned: PlannedHarness, knowledge: Knowledge, keys: set[str]) -> bool:
    """Remove calls, and those that need their objects. False if the harness is pointless without them."""
    remaining = satisfiable([knowledge.catalog.calls[each.call] for each in planned.calls if each.call not in keys])
    kept = {call.key for call in remaining}
    planned.calls = [each for each in planned.calls if each.call in kept]
    return bool(kept) and planned.entry in ("", *kept)


def first_error(outcome: LinkOutcome) -> str:
    found = re.search(r"error: (.*)", outcome.log)
    return found[1][:300] if found else outcome.status.replace("_", " ")


def _blame(source: Source, file_name: str, log: str) -> dict[str, str]:
    """An error is a call's own if it lies in its step, or in a definition that its step mentions."""
    bodies: dict[str, str] = {}
    owners, name = [], ""
    for line in source.text.split("\n"):
        name = found[1] if (found := DEFINITION.match(line)) else name
        owners.append(name)
        bodies[name] = f"{bodies.get(name, '')}{line}\n"
    blamed: dict[str, str] = {}
    for message in re.split(r"\n(?=[^\n]*\berror: )", log):
        place = re.search(rf"{re.escape(file_name)}:(\d+)(?::\d+: (?:error|note)|\b(?!:))", message)
        if (why := re.search(r"error: (.*)", message)) and place and int(place[1]) <= len(owners):
            owner = owners[int(place[1]) - 1]
            users = [
                step
                for step in source.functions
                if owner and re.search(rf"\b{owner}\b", bodies[step].split("\n}\n")[0])
            ]
            blamed |= {source.functions[step]: why[1][:200] for step in users}
    return blamed
