"""What every build system is asked for."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from stage_runner.contracts.library import CompileUnit, LeftOut

# Words in the name of a build option that brings in something other than the library.
_EXTRAS = re.compile(
    r"(^|[-_])((unit_?)?tests?|testing|examples?|samples|demos?|bench(marks?)?|fuzz(ers?|ing)?|docs?|documentation|"
    r"doxygen|docbook|man(pages?)?|tools|programs|apps|executables|cli|bindings|python3?|cython|java|perl|ruby|tcl|"
    r"vapi|introspection|nls|werror|warnings|compiler_flags|sanitizers?|sanitize|coverage|valgrind|lto)$",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"(^|[-_])(no|without|disable|skip)[-_]", re.IGNORECASE)


@dataclass
class Recipe:
    units: list[CompileUnit]
    headers: list[Path] = field(default_factory=list)  # those it installs, relative to the task's folder
    link_flags: list[str] = field(default_factory=list)
    spare: list[CompileUnit] = field(default_factory=list)  # taken only for a symbol that the units lack
    guessed: bool = False  # no build named these units, so a few of them may not belong
    left_out: list[LeftOut] = field(default_factory=list)


def library_only_setting(option: str) -> bool | None:
    """The value that keeps an option's tests, tools or documents out of the build; None for any other option."""
    return bool(_NEGATION.search(option)) if _EXTRAS.search(option) else None
