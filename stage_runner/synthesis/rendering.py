"""A planned harness as source code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from stage_runner.contracts.api import Function
from stage_runner.contracts.library import Language
from stage_runner.contracts.plan import PlannedCall, PlannedHarness
from stage_runner.documents import write_atomically
from stage_runner.synthesis.calls import Call, Catalog
from stage_runner.synthesis.definitions import Definitions, wrap
from stage_runner.synthesis.objects import ObjectType
from stage_runner.synthesis.steps import MEMORY, Step, type_constant
from stage_runner.synthesis.words import identifier

RUNTIME = Path(__file__).with_name("runtime")
SUFFIXES: dict[Language, str] = {"c": ".c", "c++": ".cc"}
PAYLOAD_PERCENT = {"pipeline": 80, "sequence": 25}
CPP_INCLUDES = {"stringstream(": "sstream", "basic_string<": "string", "_view<": "string_view", "vector<": "vector"}


@dataclass(frozen=True)
class Source:
    text: str
    language: Language
    functions: dict[str, str]  # the name of each step's function, to the key of its call


@cache
def template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    return environment.get_template(name)


def install_support(directory: Path) -> None:
    for header in RUNTIME.glob("fuzz_*.h"):
        write_if_changed(directory / header.name, header.read_bytes())


def write_if_changed(path: Path, content: bytes) -> bool:
    if path.exists() and path.read_bytes() == content:
        return False
    write_atomically(path, content)
    return True


def language_of_calls(calls: list[Call]) -> Language:
    return "c++" if any(call.language == "c++" for call in calls) else "c"


def initialisers_for(calls: list[Call], catalog: Catalog) -> list[Function]:
    in_c = {header.include for header in catalog.api.headers if header.language == "c"}
    return [each for each in catalog.initialisers if each.header in in_c or language_of_calls(calls) == "c++"]


def include_lists(calls: list[Call], catalog: Catalog, code: str) -> dict[str, list[str]]:
    """What a source file with these calls includes. The library's main header comes first, as users would have it."""
    language, needed = (
        language_of_calls(calls),
        {function.header for function in [*initialisers_for(calls, catalog), *(call.function for call in calls)]},
    )
    main = catalog.api.functions[0].header
    headers = [header for header in catalog.api.headers if header.include in needed | {main}]
    return {
        "system_includes": sorted({name for text, name in CPP_INCLUDES.items() if text in code}),
        "linked_as_c": [header.include for header in headers if header.language != language],
        "includes": [header.include for header in headers if header.language == language],
    }


def render_harness(planned: PlannedHarness, catalog: Catalog, step_of: Callable[[Call], Step]) -> Source:
    definitions = Definitions()
    calls = [catalog.calls[each.call] for each in planned.calls]
    kinds = list(dict.fromkeys(kind for call in calls for kind in [*call.makes, *call.needs]))
    functions: dict[str, str] = {}
    rendered = []
    for each, call in zip(planned.calls, calls, strict=True):
        step = step_of(call)
        name = f"call_{identifier(call.function.name)}"
        name += f"_{call.id:04X}" if call.key != call.function.name else ""
        functions[name] = call.key
        definitions.add_destructors(step)
        lines = [wrap(definitions.resolve(step, statement.code), "  ") for statement in step.statements]
        rendered.append({"name": name, "lines": lines, "row": wrap(_row(each, step, name), "    ")})
    code = "".join(line for step in rendered for line in step["lines"])
    text = template("harness.c.j2").render(
        summary=_summary(planned, catalog),
        defines=[*catalog.api.defines, *["FUZZ_ERRORS_JUMP"] * catalog.api.uses_longjmp],
        types=[*map(type_constant, kinds), *[MEMORY] * (MEMORY in code or not kinds)],
        conversions=[_conversion(kind, base) for kind in kinds for base in kind.lineage[1:] if base in kinds],
        definitions=definitions.by_name.values(),
        steps=rendered,
        initialisers=initialisers_for(calls, catalog),
        payload_percent=PAYLOAD_PERCENT[planned.shape] if any(call.is_fed for call in calls) else 0,
        **include_lists(calls, catalog, code),
    )
    return Source(text, language_of_calls(calls), functions)


def _summary(planned: PlannedHarness, catalog: Catalog) -> str:
    if planned.shape == "sequence":
        return "Calls the library's functions in the order that the input lists them, on objects that it may use."
    return f"Feeds the input to {identifier(catalog.calls[planned.entry].function.name)} and uses the result."


def _row(planned: PlannedCall, step: Step, name: str) -> str:
    def bits(kinds: list[ObjectType]) -> str:
        return " | ".join(dict.fromkeys(f"FUZZ_BIT({type_constant(kind)})" for kind in kinds)) or "0"

    letters = "".join(field.letter for field in step.fields)
    makes = bits(step.call.makes) if any(statement.kind == "keep" for statement in step.statements) else "0"
    presence = " | ".join(["FUZZ_DEFAULT"] * planned.default + ["FUZZ_ONE_OF"] * planned.exclusive) or "FUZZ_OPTIONAL"
    cells = (f"0x{step.call.id:04X}", name, f'"{letters}"', bits(step.call.needs), makes, planned.step, presence)
    return f"{{{', '.join(map(str, cells))}, {planned.repeats}}},"


def _conversion(kind: ObjectType, base: ObjectType) -> str:
    converted = f"({base.pointer})({kind.pointer})object" if kind.is_class else "object"
    return f"if (from == {type_constant(kind)} && to == {type_constant(base)}) return {converted};"
