"""The layouts of a unit's types, from its debug information. Objects that are already in memory keep the old ones."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from stage_runner.livepatch.programs import Programs

# readelf is some ten times as fast as pyelftools here, and a kernel object has 50,000 entries.
ATTRIBUTES = "name|type|byte_size|bit_size|data_bit_offset|bit_offset|data_member_location|upper_bound|const_value"
LINE = re.compile(
    rf"^ <(\d)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)|^ +<\w+> +DW_AT_({ATTRIBUTES}) *: (?:\(.*\): )?(.*)",
    re.MULTILINE,
)
COMPOUNDS = {"structure_type": "struct", "union_type": "union"}
TRANSPARENT = {"typedef", "const_type", "volatile_type", "restrict_type", "atomic_type"}
POSITION = ("data_member_location", "data_bit_offset", "bit_offset", "bit_size")


@dataclass
class Layouts:
    types: dict[str, list[str]] = field(default_factory=dict)  # each member with its place, and then the size
    constants: dict[str, str] = field(default_factory=dict)

    def changes(self, new: "Layouts") -> list[str]:
        found = []
        for name, before in self.types.items():
            if (after := new.types.get(name, before)) != before:
                first = next((each for each in after + before if (each in after) != (each in before)), "its order")
                found.append(f"the layout of {name}, from `{first.partition('@')[0]}` on")
        return found + [
            f"the value of {name}, from {value} to {new.constants[name]}"
            for name, value in self.constants.items()
            if new.constants.get(name, value) != value
        ]


@dataclass
class Entry:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")


def read_layouts(path: Path, programs: Programs) -> Layouts:
    dump = programs.run(["readelf", "--debug-dump=info", "--dwarf-depth=3", path], data=True).text
    types = Types()
    entry = parent = Entry("compile_unit")
    for depth, offset, tag, attribute, value in LINE.findall(dump):
        if attribute:
            entry.attributes[attribute] = value.strip()
            continue
        entry = Entry(tag)
        if depth == "1":
            types.entries[f"<0x{offset}>"] = parent = entry
        elif depth == "2":
            parent.children.append(entry)
    return types.layouts()


@dataclass
class Types:
    entries: dict[str, Entry] = field(default_factory=dict)

    def layouts(self) -> Layouts:
        layouts = Layouts()
        for entry in self.entries.values():
            if entry.tag == "enumeration_type":
                layouts.constants |= {each.name: each.attributes.get("const_value", "") for each in entry.children}
            elif entry.tag in COMPOUNDS and entry.name and entry.children:
                layouts.types[f"{COMPOUNDS[entry.tag]} {entry.name}"] = self._members(entry)
            elif entry.tag in ("typedef", "variable") and entry.name:
                meant = self._type_of(entry)
                if meant.tag in COMPOUNDS and not meant.name:
                    layouts.types[entry.name] = self._members(meant)
        return layouts

    def _type_of(self, entry: Entry) -> Entry:
        meant = self.entries.get(entry.attributes.get("type", ""), Entry("void"))
        return self._type_of(meant) if meant.tag in TRANSPARENT else meant

    def _members(self, compound: Entry) -> list[str]:
        members = [
            f"{member.name or 'an unnamed member'}@{[member.attributes.get(each) for each in POSITION]}"
            f"{self._describe(self._type_of(member))}"
            for member in compound.children
        ]
        return [*members, f"its size@{compound.attributes.get('byte_size')}"]

    def _describe(self, meant: Entry) -> str:
        """As much of a member's type as decides how its memory is read. Signedness does not."""
        if meant.tag == "array_type":
            length = math.prod(int(each.attributes.get("upper_bound", "-1"), 0) + 1 for each in meant.children)
            return f"{length} of {self._describe(self._type_of(meant))}"
        if meant.tag == "pointer_type":
            target = self._type_of(meant)
            return f"pointer to {target.name if target.tag in COMPOUNDS else self._describe(target)}"
        if meant.tag in COMPOUNDS:
            return meant.name or str(self._members(meant))
        return meant.attributes.get("byte_size", meant.tag)
