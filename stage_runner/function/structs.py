"""Objects for an adapter's call: from the public API, the unit's own instances or functions, or made up."""

import re
from functools import cached_property

from stage_runner.contracts.api import CType, Function, Record, Variable
from stage_runner.function.study import Study
from stage_runner.function.supplies import Supplies, UnsuppliableError, declared
from stage_runner.synthesis import words
from stage_runner.synthesis.lengths import is_bytes, is_character
from stage_runner.synthesis.roles import CPP_BYTES

MAX_NESTING = 3
SMALL_BYTES = 32
MAX_INSTANCES = 8
MAX_FUZZED_MEMBERS = 6
POSITION = words.Vocabulary("offset pos position index idx depth used level top")
EXTENT = words.Vocabulary("width height rows cols columns stride", run_on="bytes")
LARGEST_EXTENT = 127
END = words.Vocabulary("last", run_on="end limit")
ALLOCATORS = {"realloc": "realloc", "calloc": "calloc", "dealloc": "free", "free": "free", "alloc": "malloc"}


class Structs:
    def __init__(self, study: Study, target: Function, supplies: Supplies, plain: bool) -> None:
        assert study.unit
        self.study, self.target, self.supplies, self.unit = study, target, supplies, study.unit
        self.helpers = [] if plain else [each for each in self.unit.callables if each.symbol != target.symbol]
        self.made: dict[str, str] = {}  # by type: a pointer to one
        self.fuzzed = 0

    def supply(self, name: str, ctype: CType, *, is_freed: bool = False, depth: int = 0) -> str:
        """Declares `name`, and says what it holds."""
        struct, supplies = ctype.target or ctype, self.supplies
        is_standard = struct.name in CPP_BYTES or re.match(r"_IO_FILE|std::basic_[io]stream", struct.name)
        if is_standard or supplies.is_public_object(ctype):
            supplies.take(Variable(name=name, type=ctype))
            self.made.setdefault(struct.name, name if ctype.target and not ctype.reference else f"&{name}")
            return "the input" if is_standard else "an object that the library's public functions make"
        if instances := self._instances(struct):
            pointer = CType(kind="pointer", spelling=f"{struct.spelling} *", target=struct)
            value, note = supplies.one_of(instances, pointer), f"one of the library's own: {', '.join(instances)}"
        else:
            supplies.ignore_leaks()
            value, note = f"{name}_object", self._make(f"{name}_object", struct, is_freed, depth)
            self.made.setdefault(struct.name, value)
        if ctype.kind == "record":
            supplies.lines.append(f"{declared(ctype, name)} = *({struct.spelling} *){value};")
        else:
            supplies.bind(name, ctype, value)
        return note

    def _record(self, struct: CType) -> Record:
        return self.unit.types.records[struct.name]

    def _instances(self, struct: CType) -> list[str]:
        """Tables of functions and constant descriptions, which no caller makes for itself."""
        is_table = any(member.type.points_to("function") for member in self._record(struct).fields)
        found = []
        for variable in self.unit.variables if is_table or struct.const else ():
            held = variable.type
            first = self._record(held).fields[:1] if held.kind == "record" else []
            if held.kind == "record" and struct.name in (held.name, *(each.type.name for each in first)):
                found.append(f"&{variable.name}")
        return list(dict.fromkeys(found))[:MAX_INSTANCES]

    def _make(self, name: str, struct: CType, is_freed: bool, depth: int) -> str:
        lines, pointer = self.supplies.lines, f"{struct.spelling} *"
        record = self._record(struct)
        if struct.name.startswith("__va_list") or record.abstract:
            raise UnsuppliableError(f"no {struct.spelling} can be made")
        maker = self._maker(struct, depth)
        if record.is_class and (maker is None or maker.kind == "constructor"):
            listed = self._arguments(name, maker, depth) if maker else []
            lines.append(f"{pointer}{name} = new {struct.spelling}({', '.join(listed)});")
            self.supplies.cleanup += [f"delete {name};"] * record.destructible
            if not maker:
                self._fill(f"{name}->", struct, depth)
            return "one from its constructor"
        if maker and maker.result.target and maker.result.target.name == struct.name:
            listed = self._arguments(name, maker, depth)
            lines += [f"{pointer}{name} = ({pointer}){maker.name}({', '.join(listed)});"]
            lines += [f"if (!{name}) {{ {' '.join(self.supplies.cleanup[::-1])} return 0; }}"]
            self._release(name, struct, is_freed)
            return f"one from {maker.name}"
        # A small struct may be the first of a table, which then ends in zeros.
        size = f"{'4 * ' * (record.size <= SMALL_BYTES)}sizeof *{name}" if record.size else "4096"
        lines.append(f"{pointer}{name} = ({pointer}){f'calloc({size}, 1)' if is_freed else f'fuzz_zeroed({size})'};")
        if maker:
            lines.append(f"{maker.name}({', '.join(self._arguments(name, maker, depth, struct))});")
            self._release(name, struct, is_freed)
            return f"one that {maker.name} has set up"
        self._fill(f"{name}->", struct, depth)
        return "a made-up one, which is zero but for the members that the function uses"

    def _maker(self, struct: CType, depth: int) -> Function | None:
        def makes(function: Function) -> bool:
            own = [each for each in function.params if (each.type.target or each.type).name == struct.name]
            others = (each.type for each in function.params if each not in own)
            if not all(each.is_number or each.target for each in others) or function.variadic:
                return False
            if function.result.target and function.result.target.name == struct.name and not own:
                return function.kind == "constructor" or (
                    function.kind == "function" and function.name in words.CREATES
                )
            is_set_up = function.kind == "function" and "init" in function.short_name.lower()
            objects = [held for each in function.params[:2] if (held := each.type.points_to("record"))]
            subject = max(
                objects,
                key=lambda each: words.shared_words(function.name, f"{each.spelling} {each.name}"),
                default=None,
            )
            return is_set_up and len(own) == 1 and subject is not None and subject.name == struct.name

        def cost(function: Function) -> tuple[int, int, int]:
            objects = sum(bool(each.type.points_to("record")) for each in function.params)
            return objects, -words.shared_words(function.name, struct.name), len(function.params)

        return min(filter(makes, self.helpers), key=cost, default=None) if depth < MAX_NESTING else None

    def _release(self, name: str, struct: CType, is_freed: bool) -> None:
        destroyers = [
            each
            for each in self.helpers
            if each.kind == "function" and len(each.params) == 1 and each.params[0].type.target
            and each.params[0].type.target.name == struct.name and each.short_name in words.FREES
        ]  # fmt: skip
        if destroyers and not is_freed and self.target.short_name not in words.FREES:
            self.supplies.cleanup.append(f"{min(destroyers, key=lambda each: len(each.name)).name}({name});")

    def _arguments(self, name: str, maker: Function, depth: int, own: CType | None = None) -> list[str]:
        listed, size = [], ""
        for param in maker.params:
            ctype, local = param.type, f"{name}_{param.name.strip('_')}"
            struct = ctype.points_to("record")
            if struct and own and struct.name == own.name:
                value = name
            elif struct and (made := self.made.get(struct.name)):
                value = f"*{made}" if ctype.reference else made
            elif struct:
                self.supply(local, ctype, depth=depth + 1)
                value = local
            elif is_bytes(ctype.target) and ctype.target and (ctype.target.const or param.name in words.RAW):
                has_length = any(each.name in words.SIZE for each in maker.params)
                start, size = self.supplies.data() if has_length else (self.supplies.string(), "")
                value = f"({ctype.spelling}){start}"
            elif ctype.target and not ctype.points_to("function") and not (ctype.points_to("void")):
                value = f"{'*' * ctype.reference}({ctype.target.spelling} *)target_room(0, 0)"
            else:
                value = f"({ctype.spelling}){size if size and param.name in words.SIZE else 0}"
            listed.append(value)
        return listed

    def _fill(self, place: str, struct: CType, depth: int) -> None:
        record, lines = self._record(struct), self.supplies.lines
        members = [] if record.is_union else [each for each in record.fields if each.name and not each.type.const]
        done = self._fill_bytes(place, members)
        for member in (each for each in members if each.name not in done):
            ctype, target = member.type, place + member.name
            inner = ctype.points_to("record") or (ctype if ctype.kind == "record" else None)
            if ctype.points_to("function"):
                standard = next((name for word, name in ALLOCATORS.items() if word in member.name.lower()), None)
                lines += [f"{target} = (__typeof__({target})){standard};"] if standard else []
            elif inner and (instances := self._instances(inner)):
                lines.append(f"{target} = {'*' * (inner is ctype)}({inner.spelling} *){instances[0]};")
            elif member.name not in self._used or ctype.reference:
                continue
            elif inner is ctype and depth < MAX_NESTING and not self._record(ctype).is_class:
                self._fill(f"{target}.", ctype, depth + 1)
            elif inner and ctype.target and inner.name != struct.name and depth < MAX_NESTING - 1:
                local = re.sub(r"\W+", "_", target)
                if inner.name not in self.made:
                    self.supply(local, ctype, depth=depth + 1)
                lines.append(f"{target} = ({ctype.spelling}){self.made.get(inner.name, local)};")
            elif ctype.is_number and member.name not in words.SIZE and member.name not in POSITION:
                self.fuzzed += 1
                if self.fuzzed <= MAX_FUZZED_MEMBERS and "(" not in ctype.spelling:
                    label = f"{member.name}_{self.fuzzed}"
                    value = self.supplies.take(member.model_copy(update={"name": label}))
                    lines.append(
                        f"{target} = {value}{f' & {LARGEST_EXTENT}' * (member.name in EXTENT and ctype.kind == 'int')};"
                    )

    def _fill_bytes(self, place: str, members: list[Variable]) -> set[str]:
        """All pointers to bytes lead into one buffer: an end to its end, and the others to its start."""
        pointers = [each for each in members if is_bytes(each.type.points_to("int"))]
        if not any(each.name in self._used for each in pointers):
            return set()
        sizes = [each for each in members if each.type.kind == "int" and each.name in words.SIZE]
        ends = [each for each in pointers if each.name in END]
        pointee = pointers[0].type.target
        assert pointee
        is_output = not pointee.const and self.supplies.is_fed
        start, size = self.supplies.output() if is_output else self.supplies.data()
        if not (sizes or ends) or (is_character(pointee) and not is_output and not ends):
            self.supplies.lines.append(f"void *{start}_room = target_room({start}, {size});")
            start = f"{start}_room"
        for each in pointers:
            value = f"((const char *){start} + {size})" if each in ends else start
            self.supplies.lines.append(f"{place}{each.name} = ({each.type.spelling}){value};")
        filled = [each for each in sizes if not is_output or each.name in words.CAPACITY or len(sizes) == 1]
        self.supplies.lines += [f"{place}{each.name} = {size};" for each in filled]
        return {each.name for each in [*pointers, *sizes]}

    @cached_property
    def _used(self) -> set[str]:
        """The members that the function, or what it calls or expands, mentions."""
        near = (each for each in self.study.bundle.definitions if each.kind in ("function", "macro"))
        code = "\n".join(each.code for each in [self.study.definition, *near])
        return set(re.findall(r"\w+" if self.target.kind == "method" else r"(?:->|\.)\s*(\w+)", code))
