"""The parameters and statements of an adapter. Parameters are named so that the harness writer sees their roles."""

from itertools import count

from stage_runner.contracts.api import CType, Function, Variable
from stage_runner.synthesis import words
from stage_runner.synthesis.callbacks import declare
from stage_runner.synthesis.candidates import makers_for
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.lengths import is_bytes

INT = CType(kind="int", spelling="int", name="int", size=4, signed=True)
UNSIGNED = CType(kind="int", spelling="unsigned", name="unsigned int", size=4)
SIZE = CType(kind="int", spelling="size_t", name="unsigned long", size=8, aliases=["size_t"])

LEAKS_IGNORED = "if (__lsan_disable) __lsan_disable(); /* a leak here would be the harness's own */"
ROOM = """/* For a pointer whose size the function is not told: these bytes, if any, amid plenty of zeros. */
static void *target_room(const void *bytes, size_t size) {
  char *room = (char *)fuzz_zeroed(1024 + 4 * size + 40000) + 1024;
  return bytes && size ? memcpy(room, bytes, size) : room;
}

"""


class UnsuppliableError(Exception):
    pass


def declared(ctype: CType, name: str) -> str:
    return f"__typeof__({ctype.spelling}) {name}" if "(" in ctype.spelling else declare(ctype, name)


def _pointer(element: str, *, const: bool) -> CType:
    target = CType(kind="int", spelling=element, name=element, size=1, const=const)
    return CType(kind="pointer", spelling=f"{'const ' * const}{element} *", target=target)


class Supplies:
    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        self.lines: list[str] = []
        self.cleanup: list[str] = []  # run in reverse
        self.is_fed = False
        self.payload_size = "0"  # in C
        self._taken: list[Variable] = []
        self._buffers: list[Variable] = []
        self._strings: list[Variable] = []
        self._numbers = count(1)

    @property
    def parameters(self) -> list[Variable]:
        """Strings come last, or a number after one would be taken for its length."""
        return [*sorted(self._taken, key=lambda each: each.type.is_number), *self._buffers, *self._strings]

    def take(self, param: Variable) -> str:
        """Leave it to the harness."""
        self._taken.append(param.model_copy(update={"default": ""}))
        return param.name

    def bind(self, name: str, ctype: CType, value: str) -> None:
        """For a reference, `value` is an address."""
        if ctype.reference and ctype.target:
            self.lines.append(f"{declared(ctype, name)} = *({ctype.target.spelling} *){value};")
        else:
            self.lines.append(f"{declared(ctype, name)} = ({ctype.spelling}){value};")

    def ignore_leaks(self) -> None:
        """Nothing frees what a made-up object comes to own, or what the function was expected to free."""
        if LEAKS_IGNORED not in self.lines:
            self.lines.append(LEAKS_IGNORED)
            self.cleanup.append("if (__lsan_enable) __lsan_enable();")

    def data(self, *, nullable: bool = False) -> tuple[str, str]:
        """The first bytes to be asked for are the payload. Later ones are short values of their own."""
        name = f"key{next(self._numbers)}" if self.is_fed else "input0"
        self.payload_size = self.payload_size if self.is_fed else f"{name}_size"
        self.is_fed = True
        return self._sized(
            Variable(name=name, type=_pointer("unsigned char", const=True), null_checked=nullable), "size"
        )

    def output(self) -> tuple[str, str]:
        return self._sized(
            Variable(name=f"out{next(self._numbers)}", type=_pointer("unsigned char", const=False)), "capacity"
        )

    def string(self, *, nullable: bool = False) -> str:
        name = f"key{next(self._numbers)}" if self.is_fed else "input0_text"
        self.payload_size = self.payload_size if self.is_fed else f"({name} ? strlen({name}) : 0)"
        self.is_fed = True
        self._strings.append(Variable(name=name, type=_pointer("char", const=True), null_checked=nullable))
        return name

    def choice(self, among: int) -> str:
        """From 0 to one less than `among`."""
        name = self.take(
            Variable(name=f"choice{next(self._numbers)}", type=UNSIGNED, examples=[min(among - 1, 8) * (among > 8)])
        )
        return f"{name} % {among}"

    def one_of(self, values: list[str], ctype: CType) -> str:
        if len(values) == 1:
            return values[0]
        name = f"values{next(self._numbers)}"
        self.lines.append(
            f"{declared(ctype, name)}[] = {{{', '.join(f'({ctype.spelling}){each}' for each in values)}}};"
        )
        return f"{name}[{self.choice(len(values))}]"

    def is_public_object(self, ctype: CType) -> bool:
        """Whether the library's own functions can make one."""
        kind = self.knowledge.catalog.types.of(ctype)
        return kind is not None and makers_for([kind], self.knowledge.predictable) is not None

    def may_return(self, ctype: CType) -> bool:
        """Whether the harness would know how to release it."""
        return not ctype.reference and (self.is_public_object(ctype) or (is_bytes(ctype.target) and not self.cleanup))

    def variant_marks(self, target: Function) -> list[str]:
        """Where one struct serves for reading and for writing, a function's name says which it needs."""
        kinds = filter(None, (self.knowledge.catalog.types.of(each.type) for each in self._taken))
        named = set(words.words_of(target.name))
        return sorted({mark for kind in kinds for marks in kind.variants if marks <= named for mark in marks})

    def _sized(self, pointer: Variable, measure: str) -> tuple[str, str]:
        self._buffers += [pointer, Variable(name=f"{pointer.name}_{measure}", type=SIZE)]
        return pointer.name, f"{pointer.name}_{measure}"
