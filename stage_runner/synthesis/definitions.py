"""The small functions that steps refer to, each written once in a source file."""

import re

from stage_runner.synthesis.callbacks import Callback, declare
from stage_runner.synthesis.objects import ObjectType, key_behind
from stage_runner.synthesis.steps import Step
from stage_runner.synthesis.words import identifier

LINE_WIDTH = 120


class Definitions:
    def __init__(self) -> None:
        self.by_name: dict[str, str] = {}

    def resolve(self, step: Step, code: str) -> str:
        """Define the callbacks that a statement passes, and put in their names."""
        return re.sub(
            r'"(?:\\.|[^"\\])*"|@(\d+)@', lambda m: self._callback(step.callbacks[int(m[1])]) if m[1] else m[0], code
        )

    def add_destructors(self, step: Step) -> None:
        for kind in step.destroys:
            lines = "".join(f"\n  {line}" for line in destruction(kind, "object", "parent"))
            self.by_name[f"destroy_{kind.name}"] = (
                f"static void destroy_{kind.name}(void *object, void *parent) {{{lines}\n}}"
            )
        for release in step.releases:
            name = f"release_with_{identifier(release)}"
            self.by_name[name] = f"static void {name}(void *memory, void *parent) {{ {release}((char *)memory); }}"

    def _callback(self, callback: Callback) -> str:
        name, number = callback.name, 1
        while (
            self.by_name.setdefault(name, definition := wrap(callback.definition.replace("@", name, 1))) != definition
        ):
            number += 1
            name = f"{callback.name}_{number}"
        return name


def destruction(kind: ObjectType, target: str, parent: str) -> list[str]:
    """Statements that destroy the untyped pointer `target`."""
    assert kind.destructor
    function, subject = kind.destructor.function, kind.destructor.position
    if function is None:
        return [f"delete ({kind.pointer}){target};" if kind.is_class else f"free({target});"]
    lines, passed = [], []
    for position, param in enumerate(function.params):
        if position == subject and key_behind(param.type):
            lines.append(f"{declare(kind.pointer, 'handle')} = ({kind.pointer}){target};")
            passed.append("&handle")
        elif number := param.type.points_to("int", "enum"):
            lines.append(f"{declare(number, f'reported{position}')};")
            passed.append(f"&reported{position}")
        elif param.type.is_number:
            usual = next((each for each in param.examples if isinstance(each, int)), 0)
            passed.append(f"({param.type.spelling}){usual}")
        elif position <= subject:
            passed.append(f"({param.type.spelling}){target if position == subject else parent}")
        else:
            passed.append("NULL")
    return [*lines, f"{function.name}({', '.join(passed)});"]


def wrap(code: str, indent: str = "") -> str:
    """Break long lines after a comma or an operator, outside strings."""
    lines = []
    for whole in code.split("\n"):
        line = indent + whole
        while len(line) > LINE_WIDTH:
            breaks = [m.end() for m in re.finditer(r'"(?:\\.|[^"\\])*"|(, | && | = )', line) if m[1]]
            at = max((at for at in breaks if len(indent) + 8 < at <= LINE_WIDTH), default=0)
            if not at:
                break
            lines.append(line[:at].rstrip())
            line = f"{indent}    {line[at:]}"
        lines.append(line)
    return "\n".join(lines)
