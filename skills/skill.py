"""A skill is a folder here with a SKILL.md, and a schema.py that defines `Answer`.

SKILL.md starts with YAML that `Header` describes. Its text is the brief, which may end with a "## Steps" and an
"## Examples" section. Only the prompt variants `step-by-step` and `few-shot` are given those.
"""

import importlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, PositiveInt

from skills.shapes import Shape

FOLDER = Path(__file__).parent
SECTION_OF_VARIANT = {"concise": None, "few-shot": "Examples", "step-by-step": "Steps"}


class Header(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    description: str
    context: dict[str, PositiveInt]  # the sections of data that it is given, in order, with the tokens of each
    includes: list[str] = []  # names of .md files here that several briefs share
    tool_turns: int = 4  # how often it may call tools before it has to answer


@dataclass(frozen=True)
class Skill:
    header: Header
    text: str
    answer: type[Shape]
    shared: str

    def brief(self, variant: str) -> str:
        common, *rest = re.split(r"^## (Steps|Examples)\n", self.text, flags=re.MULTILINE)
        extras = dict(zip(rest[::2], rest[1::2], strict=True))
        section = SECTION_OF_VARIANT[variant]
        return (common + self.shared + (f"## {section}\n{extras[section]}" if section in extras else "")).strip()


def skill_names() -> list[str]:
    return sorted(path.parent.name for path in FOLDER.glob("*/SKILL.md"))


@cache
def load_skill(name: str) -> Skill:
    if name not in skill_names():
        raise LookupError(f"There is no skill named {name}.")
    _, header, text = (FOLDER / name / "SKILL.md").read_text(encoding="utf-8").split("---\n", 2)
    answer = importlib.import_module(f"skills.{name}.schema").Answer
    parsed = Header.model_validate(yaml.safe_load(header))
    shared = "".join((FOLDER / f"{each}.md").read_text(encoding="utf-8") + "\n" for each in parsed.includes)
    return Skill(parsed, text, answer, shared)
