"""The calls that harnesses can make: public functions whose every argument has a safe value."""

import re
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from stage_runner.contracts.api import Api, Function
from stage_runner.contracts.library import Language
from stage_runner.contracts.ownership import RESULT
from stage_runner.knowledge.call_sites import BY_ROLE
from stage_runner.knowledge.warnings import hostile_input_warning
from stage_runner.synthesis import words
from stage_runner.synthesis.callbacks import purpose_of
from stage_runner.synthesis.constraints import Constraints
from stage_runner.synthesis.lengths import is_bytes
from stage_runner.synthesis.objects import ITERATOR, ObjectType, ObjectTypes
from stage_runner.synthesis.roles import FEEDS, Argument, UnknownRoleError, assign_roles

STREAM_FIELDS = {"next_in", "avail_in", "next_out", "avail_out"}
NEARLY_ALL = 0.95
MANY_CALLS = 10
FILE_ROLES = ("path_in", "path_out")
INTERNAL_DOC = re.compile(
    r"(?i)[@\\](internal|private)\b|for internal use|internal use only|do not (call|use) (this|directly)"
)


@dataclass(eq=False)
class Call:
    key: str  # the function's name, and what tells it from its overloads
    function: Function
    arguments: list[Argument]
    language: Language
    result_type: ObjectType | None = None
    trailing: tuple[str, ...] = ()  # the variable arguments
    stream: Argument | None = None  # the object whose next_in and next_out the call works through
    id: int = 0  # in inputs

    @cached_property
    def name(self) -> str:
        return self.function.short_name

    @cached_property
    def reach(self) -> int:
        return self.function.reach

    @cached_property
    def objects(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role in ("object", "object_address")]

    @cached_property
    def needs(self) -> list[ObjectType]:
        return [argument.object_type for argument in self.objects if argument.object_type]

    @cached_property
    def outputs(self) -> dict[int, ObjectType | None]:
        """What the call may hand out, by position: an object of some type, or plain memory."""
        roles = ("object_out", "storage_out", "memory_out")
        found = {argument.position: argument.object_type for argument in self.arguments if argument.role in roles}
        target = self.function.result.target
        is_memory = target and not target.const and not self.function.result.reference and target.kind != "function"
        return ({RESULT: self.result_type} if self.result_type or is_memory else {}) | found

    @cached_property
    def makes(self) -> list[ObjectType]:
        return [ancestor for made in self.outputs.values() if made for ancestor in made.lineage]

    @cached_property
    def is_fed(self) -> bool:
        callbacks = (argument.param for argument in self.arguments if argument.role == "callback")
        reads = any(purpose_of(callback, self.function, errors_jump=False) == "read" for callback in callbacks)
        return reads or bool(self.stream) or any(argument.role in FEEDS for argument in self.arguments)

    @cached_property
    def is_guessed(self) -> bool:
        """Whether it is given something that its declaration does not vouch for, so that no crash of it is sure."""
        # A size that goes with no pointer, beside a pointer that has no size, may well belong to it.
        unpaired = any(each.role == "number" and each.param.name in words.SIZE for each in self.arguments)
        unsure = unpaired and self.has_role("array_out", "scalar_out", "text", "word")
        return unsure or self.has_role("unsized", "null") or self.function.deprecated is not None

    def has_role(self, *roles: str) -> bool:
        return any(argument.role in roles for argument in self.arguments)


class Catalog:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.types = ObjectTypes(api)
        self.calls: dict[str, Call] = {}
        self.left_out: dict[str, str] = {}  # by symbol
        self.initialisers = [function for function in api.functions if _initialises_library(function)]
        self._overloads = Counter(function.name for function in api.functions)
        self._languages = {header.include: header.language for header in api.headers}
        for function in api.functions:
            if reason := self._reason_to_skip(function) or self._add(function):
                self.left_out[function.symbol] = reason
        self._mark_streams()
        self._drop_unreachable()
        self.by_id: dict[int, Call] = {}
        for call in self.calls.values():
            # Derived from the name, so that a corpus still means the same after the API has grown.
            call.id = zlib.crc32(call.key.encode()) & 0xFFFF
            while call.id in self.by_id or call.id == 0xFFFF:
                call.id = (call.id + 1) & 0xFFFF
            self.by_id[call.id] = call

    @cached_property
    def whole_reach(self) -> int:
        return max(union_of(list(self.calls.values())).bit_count(), 1)

    @cached_property
    def is_tangled(self) -> bool:
        """Tables of function pointers make many calls seem to reach everything, so reach tells them apart no more."""
        everywhere = sum(call.reach.bit_count() > NEARLY_ALL * self.whole_reach for call in self.calls.values())
        return everywhere >= max(MANY_CALLS, len(self.calls) // 4)

    def leave_out(self, calls: list[Call], reason: str) -> None:
        for call in calls:
            self.left_out[call.function.symbol] = reason
            del self.calls[call.key]
        if calls:
            self._drop_unreachable()

    def makers_of(self, kind: ObjectType) -> list[Call]:
        return [call for call in self.calls.values() if kind in call.makes]

    def deallocator_for(self, call: Call, constraints: Constraints) -> Function | None:
        """The library's own function for memory that `call` returns, where it has one."""
        own = [each for each in self._deallocators if not constraints.on(each.short_name, "frees_other_memory")]
        general = [each for each in own if len(words.words_of(each.name)) <= 3]
        named = [each for each in own if each.name.startswith(call.function.name)]
        # Such as x_list_free for x_list_get, where each part of the library has its own.
        topic = set(words.words_of(call.function.name))
        kin = [each for each in own if len(set(words.words_of(each.name)) - topic) == 1]
        kin = [max(kin, key=lambda each: len(each.name))] if kin else []
        return min(named or kin or general, key=lambda each: len(each.name), default=None)

    def is_deallocator(self, name: str) -> bool:
        return any(each.short_name == name for each in self._deallocators)

    @cached_property
    def _deallocators(self) -> list[Function]:
        found = (each for each in self.api.functions if _is_deallocator(each) and len(each.params) == 1)
        return [each for each in found if not self.types.of(each.params[0].type)]

    def _reason_to_skip(self, function: Function) -> str:
        name = function.short_name
        if function.hazards:
            return f"it calls {', '.join(function.hazards)}"
        if function in self.initialisers:
            return "it is called once, before the first input"
        if not function.params and not function.result.target and name in words.SHUTS_DOWN:
            return "it shuts the library down"
        if name.startswith("_") or "internal" in words.words_of(name) or INTERNAL_DOC.search(function.doc):
            return "it is marked as internal"
        if "unsafe" in f"{function.deprecated} {name}".lower():
            return "it is marked as unsafe"
        if warning := hostile_input_warning(function.doc):
            return f'its documentation says: "{warning}"'
        if _is_deallocator(function) and not self.types.of(function.params[-1].type):
            return "it frees memory that the caller would have to own"
        # One such as `drop_last` or `free_data` names a part, and probing will tell what it does.
        last_word = "".join(words.words_of(name)[-1:])
        is_whole = (
            last_word in words.FREES
            or last_word in words.RELEASES
            or any(each.type.points_to("pointer") for each in function.params)
        )
        if is_whole and self.types.looks_like_destructor(function) and not self.types.destroys(function):
            return "another function is the usual way to destroy its object"
        if function.kind == "constructor" and function.result.target:
            record = self.api.records[function.result.target.name]
            if record.abstract or not record.destructible:
                return "its class cannot be made and destroyed by a caller"
        return ""

    def _add(self, function: Function) -> str:
        try:
            arguments = assign_roles(function, self.api, self.types)
        except UnknownRoleError as error:
            return str(error)
        result_type = self.types.of(function.result, function.short_name)
        call = Call(function.name, function, arguments, self._languages[function.header])
        call.result_type = result_type and result_type.variant_for(function)
        if function.opens_files and call.has_role("word", "text", "cpp_word") and not call.has_role(*FILE_ROLES):
            return "it may open a file that a string names"
        unbounded = (each.param.type.target for each in arguments if each.role == "unsized")
        if call.name in words.DECODES and any(each and each.const and is_bytes(each) for each in unbounded):
            return "it decodes input whose length it is not told"
        if result_type and result_type.key == ITERATOR and not call.objects:
            return "its iterator belongs to an object that it is not given"
        is_setter = function.result.kind == "void" or call.has_role("callback")
        is_setter |= call.name in words.SETS and function.result.kind != "pointer"
        if is_setter and not (
            call.objects or call.makes or call.is_fed or call.has_role("buffer", "scalar_out", "struct_out", "unsized")
        ):
            return "it sets global state"
        if self._overloads[function.name] > 1:
            call.key += f"({', '.join(param.type.spelling for param in function.params)})"
        if call.key in self.calls:
            return "another specialisation of its template has the same name and parameters"
        if not function.variadic:
            self.calls[call.key] = call
            return ""
        for known in function.known_calls:
            fixed = [
                argument if text == BY_ROLE else replace(argument, role="constant", constant=text, partner=None)
                for argument, text in zip(arguments, known, strict=False)
            ]
            key = f"{function.name}({', '.join(known)})"
            self.calls[key] = Call(key, function, fixed, call.language, call.result_type, tuple(known[len(fixed) :]))
        return "" if function.known_calls else "it takes variable arguments, and no call shows which"

    def _mark_streams(self) -> None:
        for key, kind in self.types.by_key.items():
            record = self.api.records.get(key)
            if not record or not {field.name for field in record.fields} >= STREAM_FIELDS:
                continue
            users = [call for call in self.calls.values() if call.needs and kind in call.needs[0].lineage]
            for call in users:
                peers = [other.reach.bit_count() for other in users if other.needs[0] is call.needs[0]]
                if call.reach.bit_count() * 3 >= max(peers) and not call.is_fed:
                    call.stream = call.objects[0]

    def _drop_unreachable(self) -> None:
        for call in set(self.calls.values()) - set(satisfiable(list(self.calls.values()))):
            self.left_out[call.function.symbol] = "no usable function makes the objects that it needs"
            del self.calls[call.key]


def satisfiable(calls: list[Call]) -> list[Call]:
    """Those whose objects the others can make."""
    made: set[ObjectType] = set()
    while True:
        usable = [call for call in calls if made.issuperset(call.needs)]
        if (grown := {kind for call in usable for kind in call.makes}) == made:
            return usable
        made = grown


def union_of(calls: list[Call]) -> int:
    bits = 0
    for call in calls:
        bits |= call.reach
    return bits


def _initialises_library(function: Function) -> bool:
    name = words.words_of(function.short_name)
    starts = {"init", "initialize", "initialise", "startup"} & set(name) and function.short_name not in words.GETS
    plain = not function.params and function.result.kind in ("void", "int", "bool", "enum") and not function.hazards
    return bool(starts) and plain and function.kind == "function" and function.deprecated is None


def _is_deallocator(function: Function) -> bool:
    takes_memory = any(is_bytes(param.type.target) for param in function.params[-2:])
    last = words.words_of(function.short_name)[-2:]
    frees = any(word.endswith(("free", "realloc", "dealloc", "deallocate")) for word in last)
    return frees and takes_memory and function.kind == "function"
