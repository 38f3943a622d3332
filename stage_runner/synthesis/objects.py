"""The kinds of object that an API hands out, and the functions that destroy them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from stage_runner.contracts.api import Api, CType, Function
from stage_runner.synthesis import words
from stage_runner.synthesis.words import identifier, words_of

NOT_A_HANDLE = words.Vocabulary("ptr pointer data buf buffer addr mem", run_on="void")
ITERATOR = "iterator"  # a plain void pointer that only its name identifies
SYSTEM_RECORDS = ("_IO_FILE", "__va_list", "__jmp_buf", "std::")


@dataclass(frozen=True)
class Destructor:
    """A function and which of its parameters is destroyed; with no function, `delete` or `free`."""

    function: Function | None = None
    position: int = 0

    @property
    def needs_parent(self) -> bool:
        return self.function is not None and any(key_of(each.type) for each in self.function.params[: self.position])


@dataclass(eq=False)
class ObjectType:
    key: str
    pointer: str  # its spelling
    storage: str = ""  # the struct's spelling, where the caller provides the memory
    has_initialiser: bool = True  # where such a struct has none, the function that parses into it is one
    is_class: bool = False
    destructor: Destructor | None = None
    bases: list["ObjectType"] = field(default_factory=list)
    # One struct can serve several purposes, each with its own destructor, as for reading and for writing.
    variants: dict[frozenset[str], "ObjectType"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return identifier(self.key)

    @property
    def lineage(self) -> list["ObjectType"]:
        return [self, *(ancestor for base in self.bases for ancestor in base.lineage)]

    def variant_for(self, function: Function) -> "ObjectType":
        fitting = [marks for marks in self.variants if marks <= set(words_of(function.short_name))]
        return self.variants[max(fitting, key=len)] if fitting else self


def key_of(ctype: CType, name: str = "") -> str | None:
    """What would identify the type if it were an object."""
    if record := ctype.points_to("record") or (ctype if ctype.kind == "record" else None):
        return None if record.name.startswith(SYSTEM_RECORDS) else record.name
    if void := ctype.points_to("void"):
        if alias := next((alias for alias in ctype.aliases + void.aliases if alias not in NOT_A_HANDLE), None):
            return alias
        last_words = words_of(name)[-2:]
        return ITERATOR if "iter" in last_words or "iterator" in last_words else None
    return None


def key_behind(ctype: CType) -> str | None:
    """For a parameter through which an object is returned."""
    return key_of(inner) if (inner := ctype.points_to("pointer")) else None


class ObjectTypes:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.by_key: dict[str, ObjectType] = {}
        self._destroyers: dict[str, list[Destructor]] = defaultdict(list)
        self._returned: dict[str, list[Function]] = defaultdict(list)
        self._receivers: dict[str, list[Function]] = defaultdict(list)
        self._spellings: dict[str, CType] = {}
        for function in api.functions:
            self._survey(function)
        for key, ctype in self._spellings.items():
            if found := self._classify(key, ctype):
                self.by_key[key] = found
        for key, found in self.by_key.items():
            found.bases += self._known_bases(key)

    def of(self, ctype: CType, name: str = "") -> ObjectType | None:
        found = self.by_key.get(key_of(ctype, name) or "")
        return found if found and (ctype.kind == "pointer" or found.is_class) else None

    def destroys(self, function: Function) -> bool:
        """Whether it is the destructor of some type."""
        types = (each for found in self.by_key.values() for each in [found, *found.variants.values()])
        return any(each.destructor and each.destructor.function is function for each in types)

    def looks_like_destructor(self, function: Function) -> bool:
        keys = (key_of(param.type) or key_behind(param.type) for param in function.params)
        candidates = (each.function for key in keys if key for each in self._destroyers[key])
        return any(each is function for each in candidates) and _destructor_rank(function) < 2

    def _known_bases(self, key: str) -> list[ObjectType]:
        bases = self.api.records[key].bases if key in self.api.records else []
        return [known for base in bases for known in ([self.by_key[base]] if base in self.by_key else [])]

    def _survey(self, function: Function) -> None:
        if key := key_of(function.result, function.short_name):
            self._note(key, function.result)
            if function.result.kind == "pointer":
                self._returned[key].append(function)
        subject = _subject(function)
        for position, param in enumerate(function.params):
            if key := key_of(param.type, param.name):
                self._note(key, param.type)
                self._receivers[key] += [function] if position == 0 or param.type.points_to("void") else []
            elif (key := key_behind(param.type)) and param.type.target:
                self._note(key, param.type.target)
                self._returned[key] += [] if subject is not None else [function]
            if key and position == subject:
                self._destroyers[key].append(Destructor(function, position))

    def _note(self, key: str, ctype: CType) -> None:
        spellings = (self._spellings.get(key, ctype), ctype)
        self._spellings[key] = min(spellings, key=lambda each: (not _is_plain_pointer(each), len(each.spelling)))

    def _classify(self, key: str, ctype: CType) -> ObjectType | None:
        record = self.api.records.get(key)
        pointer = ctype.spelling if _is_plain_pointer(ctype) else f"{record.spelling if record else 'void'} *"
        if record and record.is_class:
            destructor = Destructor() if record.destructible else None
            return ObjectType(key, f"{record.spelling} *", is_class=True, destructor=destructor)
        returned, receivers = self._returned[key], self._receivers[key]
        initialisers = [function for function in receivers if function.short_name in words.INITIALISES]
        creators = [function for function in returned if function.short_name in words.CREATES] + initialisers
        own_words = {word for name in [key, pointer, *(each.name for each in creators)] for word in words_of(name)}
        destroyers = sorted(self._destroyers[key], key=lambda each: _destructor_order(each.function))
        destroyers = [each for each in destroyers if not _names_a_part(each.function, own_words)] or destroyers
        allocates = any(function.short_name in words.CREATES for function in returned)
        is_plain = record and all(member.type.is_number for member in record.fields)
        if record and record.size and not allocates and (destroyers or 0 < len(initialisers) < len(receivers)):
            found = ObjectType(key, pointer, storage=ctype.target.spelling if ctype.target else record.spelling)
            found.has_initialiser = bool(initialisers)
        elif returned and (destroyers or allocates or not record or not record.size or (receivers and not is_plain)):
            found = ObjectType(key, pointer)
        else:
            return None
        found.destructor = destroyers[0] if destroyers else None if found.storage else Destructor()
        _add_variants(found, destroyers, returned + initialisers)
        return found


def _is_plain_pointer(ctype: CType) -> bool:
    return ctype.kind == "pointer" and not ctype.reference and ctype.target is not None and not ctype.target.const


def _destructor_rank(function: Function) -> int:
    """A reference count's release comes before the function that it ends up calling."""
    name = function.short_name
    if name in words.RELEASES or words_of(name)[-1:] == ("put",):
        return 0
    return 1 if name in words.FREES else 2 if name in words.CLOSES else 3


def _destructor_order(function: Function | None) -> tuple[bool, int, bool, int]:
    assert function
    takes_numbers = any(param.type.is_number for param in function.params)
    return takes_numbers, _destructor_rank(function), function.deprecated is not None, len(function.name)


def _names_a_part(function: Function | None, own_words: set[str]) -> bool:
    """As `free_saved_images` does, where the object is a file."""
    assert function
    name = words_of(function.short_name)
    verbs = [
        at for at, word in enumerate(name) if any(word in each for each in (words.RELEASES, words.FREES, words.CLOSES))
    ]
    return bool(verbs) and not own_words.issuperset(name[verbs[-1] + 1 :])


def _subject(function: Function) -> int | None:
    """The parameter that the function destroys, if it looks like a destructor."""
    name, params = function.short_name, function.params
    if function.kind != "function" or _destructor_rank(function) > 2 or function.result.target:
        return None
    keys = {at: key for at, param in enumerate(params) if (key := key_of(param.type) or key_behind(param.type))}
    others = [param for at, param in enumerate(params) if at not in keys]
    # Besides objects, it may report an error, or take a switch if its name ends in the verb.
    switches = any(words_of(name)[-1] in verbs for verbs in (words.FREES, words.CLOSES))
    for other in others:
        reports = (number := other.type.points_to("int", "enum")) and number.size > 1 and not number.const
        if not (reports or (switches and other.type.is_number and other.name not in words.INDEX)):
            return None
    if name in words.SETS and words_of(name)[-1] != "put":
        return None
    by_address = [at for at in keys if key_behind(params[at].type)]
    if len(keys) == 1 or by_address:
        return next(iter(by_address or keys))
    names_last = list(keys) == [0, 1] and words.shared_words(name, keys[1]) > words.shared_words(name, keys[0])
    return 1 if names_last and _destructor_rank(function) < 2 else None


def _add_variants(found: ObjectType, destroyers: list[Destructor], makers: list[Function]) -> None:
    peers = [(each, each.function) for each in destroyers if each.function]
    peers = [peer for peer in peers if _destructor_rank(peer[1]) == _destructor_rank(peers[0][1])]
    counts = Counter(word for _, function in peers for word in set(words_of(function.short_name)))
    variants = {}
    for destructor, function in peers:
        marks = frozenset(word for word in words_of(function.short_name) if counts[word] < len(peers))
        if marks and any(marks <= set(words_of(maker.short_name)) for maker in makers):
            key = f"{found.key} {' '.join(sorted(marks))}"
            variants[marks] = ObjectType(key, found.pointer, found.storage, destructor=destructor, bases=[found])
    if len(variants) > 1:
        found.variants = variants
