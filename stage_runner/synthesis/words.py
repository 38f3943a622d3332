"""What names suggest. The weakest kind of evidence, and the first that there is."""

import re
from functools import cache

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


class Vocabulary:
    """Matches whole words of a name. With `run_on`, also words written together, as in `fopen` or `printf`."""

    def __init__(self, words: str, run_on: str = "", unless: str = "") -> None:
        self._unless = frozenset(unless.split())
        self._answers: dict[str, bool] = {}
        joined = "|".join(run_on.split())
        self._pattern = re.compile(
            "|".join(
                [*words.split(), *([rf"(?!thread|already|spread)\w*({joined})|({joined})[^r]?"] if run_on else [])]
            )
        )

    def __contains__(self, name: str) -> bool:
        if name not in self._answers:
            found = words_of(name)
            self._answers[name] = any(map(self._pattern.fullmatch, found)) and self._unless.isdisjoint(found)
        return self._answers[name]


@cache
def words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in WORD.findall(name))


def shared_words(first: str, second: str) -> int:
    return len(set(words_of(first)) & set(words_of(second)))


def identifier(name: str) -> str:
    for symbol, word in (
        ("[]", "index"),
        ("()", "call"),
        ("==", "eq"),
        ("!=", "ne"),
        ("<=", "le"),
        (">=", "ge"),
        ("<", "lt"),
        (">", "gt"),
    ):
        name = name.replace(f"operator{symbol}", f"operator_{word}")
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")


# Of functions.
RELEASES = Vocabulary("decref unref release", run_on="decref unref")
FREES = Vocabulary("destroy dispose dealloc deinit uninit fini cleanup del term drop", run_on="free delete destroy")
CLOSES = Vocabulary("end clear finalize done finish", run_on="close")
SHUTS_DOWN = Vocabulary("shutdown cleanup deinit uninit fini finalize terminate quit exit", run_on="destroy free")
CREATES = Vocabulary(
    "new create make build alloc dup duplicate copy clone parse from detach finish", run_on="open load"
)
INITIALISES = Vocabulary("initialize initialise begin setup reset open new create", run_on="init")
DECODES = Vocabulary(
    "from feed process scan lex tokenize import input push consume compile eval evaluate select query match validate "
    "in execute exec verify minify unescape unmarshal unserialize deserialize parsing",
    run_on="parse load decode read decompress uncompress inflate unpack open",
    unless="detach delete remove replace insert",
)
ENCODES = Vocabulary("escape update hash digest convert", run_on="compress deflate encode write")
DRAINS = Vocabulary("finish next end run step pull slurp eval evaluate", run_on="parse load read decode scan")
WRITES = Vocabulary(
    "to render serialize serialise stringify save emit output export format marshal", run_on="print dump write encode"
)
SURELY_WRITES = Vocabulary("save emit", run_on="print dump write")
SURELY_READS = Vocabulary("scan", run_on="parse load read decode")
BINARY = Vocabulary("", run_on="compress inflate deflate")
COPIES = Vocabulary("copy dup duplicate clone")
GETS = Vocabulary("get peek first last next previous prev parent find lookup at is has")
SETS = Vocabulary("set use enable disable add append prepend insert put push replace register")
REMOVES = Vocabulary("remove erase unlink detach clear reset replace pop", run_on="free delete destroy")
SUPPLIES = Vocabulary("input source src buffer memory mem")
PROGRAMS = Vocabulary("expr expression formula script")
COUNTS = Vocabulary("size count length len num")

# Of parameters.
SIZE = Vocabulary("n nb num count cnt cb bytes capacity cap avail max limit nmemb nbytes", run_on="len length size sz")
CAPACITY = Vocabulary("capacity cap max avail")
INDEX = Vocabulary("index idx ind i n which pos position nth")
FLAGS = Vocabulary("options opts mask transforms", run_on="flag")
TRUTH = Vocabulary("is do has enable enabled on allow final last recurse recursive sensitive", run_on="bool boolean")
OUTPUT = Vocabulary("out dst dest destination result output")
KEY = Vocabulary("key name tag id label field attr anchor prefix suffix substr cmpval")
TEXT = Vocabulary("s text input in src source string content contents value val json xml doc expr query", run_on="str")
RAW = Vocabulary("data bytes row pixels block in src input source mem signature sig hash", run_on="buf buffer")
PATH = Vocabulary("path file fn url uri", run_on="filename fname pathname filepath")
DESCRIPTOR = Vocabulary("fildes descriptor", run_on="fd")
USER_DATA = Vocabulary("user userdata opaque ctx context arg cookie closure priv client data ptr udata params")
OPAQUE = Vocabulary("user userdata udata opaque cookie closure client")
STATE = Vocabulary("state work workspace wksp scratch")
DOCUMENT = Vocabulary("contents source src input profile")
DIMENSION = Vocabulary("width height depth rows cols columns channels")
REPORT = Vocabulary("error err errnum status code result line column pos offset x y comp channels type used consumed")
ERROR_TEXT = Vocabulary("err error ebuf", run_on="errbuf errmsg errstr errorbuf")
KNOBS = Vocabulary("format flags mode options level quality")
VERSION = Vocabulary("ver version")
UNUSED = Vocabulary("reserved unused spare pad padding internal private")
