"""What an advisory's text says of the code."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

from stage_runner.contracts.audit import Advisory
from stage_runner.reachability.locating.outline import Definition
from stage_runner.reachability.locating.weaknesses import Weakness, spoken_of

# Addresses, an exploit's code, and the sections on what to do about it.
ASIDES = re.compile(
    r"https?://\S+|(?s:```.*?```)|(?im:^#+ *(?:work-?around|mitigation|reference|credit).*(?:\n(?!#).*)*)"
)
SENTENCE = re.compile(r"(?<=[.!?:])\s+(?=[A-Z#*-])|\n\s*\n")
# Names in such a sentence are the way out, not the fault.
ADVICE = re.compile(
    r"\binstead\b|work-?around|mitigat|(not|n't|un) ?(be )?(affected|vulnerable|impacted)|recommend|should (use|switch)"
    r"|work around|(has|have) been (introduced|added)|is safe|are safe",
    re.IGNORECASE,
)
LINKED_FILE = re.compile(r"https?://\S+/(\w+/\w+)\.py\b")
# "X is a library for ..." is said in each of its advisories.
INTRODUCTION = re.compile(
    r"(?:^|(?<=\. ))(?!There|This|It )(?:\S+ ){1,5}is an? (?:(?!vulnerab|flaw|attack|issue)[^.]|\.\S){0,200}\.(?= |$)"
)
TOKEN = re.compile(r"[A-Za-z_][\w./:]*\w|[A-Za-z]")
CODE_LIKE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w\w(\.|::)[A-Za-z]{2}")
CALLED = r"functions?|methods?|class(?:es)?|API|filters?|modules?|decorator|loader|helper|component|tag|middleware"
NAMED_IN_PROSE = re.compile(
    rf"""(\w+)['"`]?(?:\(| (?:template )?(?:{CALLED})\b)|(?:function|method|class) ['"`]?(\w+)"""
)
LISTED_IN_PROSE = re.compile(rf"(\w+)(?:\(\))?,? (?:and|or) \w+(?:\(\))? (?:template )?(?:{CALLED})\b")
NATIVE = re.compile(
    r"\w\.(c|cc|cpp|h|rs|pyx)\b|(buffer|heap|integer|stack)[\w -]{0,8}(over|under)-?(flow|read|run)|out.of.bounds"
    r"|use.after.free|double.free|free\(\)|uninitiali[sz]ed|nullptr|refcount|segfault"
    r"|segmentation|null.pointer|memory corruption|\bbundled\b|statically linked",
    re.IGNORECASE,
)
OTHER_CODE = re.compile(r"\w\.(js|ts|html|go|java)\b|\b(Java|DOM)\b")
MALICIOUS = re.compile(
    r"backdoor|typosquat|malicious (code|package|release|version)s? (was|were|in|has|that)|\bmalware\b", re.IGNORECASE
)
SUFFIX = re.compile(r"(ization|isation|ations?|izing|izers?|ized?|izes|ions?|ing|ers?|ors?|ed|es|e|s)$")
COMMON_WORDS = """
    a about access affect after against all allow also an and any application arbitrary are as at attack attacker be
    because been before being between but by call can case cause certain class code contain could craft cve data def
    default denial discover do does due during earlier else exist exploit false file fix flaw for found from function
    get has have how if import in include init input into is issue it its later lead library may malicious method
    module more name new no none not note of on one only or other package patch possible potential prior problem py
    python raise release remote result return security self service set should since so some special specific such
    than that the their them then there these they this those through to true try type under untrusted up upgrade use
    used user using value version via vulnerability vulnerable was way we when where whether which while will with
    within without would you your
"""


@cache
def stem(word: str) -> str:
    return stemmed if len(stemmed := SUFFIX.sub("", word)) > 2 else word


COMMON = frozenset(map(stem, COMMON_WORDS.split()))


def parts(text: str) -> list[str]:
    """The words of prose or of identifiers, in order."""
    return [stem(word.lower()) for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)]


def words(text: str) -> set[str]:
    return {word for word in parts(text) if len(word) > 2 and word not in COMMON}


@dataclass(frozen=True)
class Wording:
    names: frozenset[str]  # written as code, or called a function or a class
    paths: frozenset[str]  # dotted names and files, with dots
    called: frozenset[str]  # those of the names that are said to be functions, and not just any word in a code span
    modules: frozenset[str]  # said to be files or modules
    words: frozenset[str]
    spellings: dict[str, str]  # a word as the text has it, by its stem
    weaknesses: tuple[Weakness, ...]
    speaks_of_native_code: bool
    speaks_of_other_code: bool  # than Python and C
    speaks_of_malware: bool

    @classmethod
    def of(cls, advisory: Advisory, imports: list[str]) -> "Wording":
        text = f"{advisory.summary}.\n\n{advisory.details}"
        if advisory.details.startswith(advisory.summary.rstrip("…")):
            text = advisory.details
        own_names = [advisory.package, *imports]  # which every advisory of the package mentions
        linked = LINKED_FILE.findall(" ".join([text, *advisory.references]))
        text = ASIDES.sub(" ", text)
        sentences = SENTENCE.split(text)
        fault = " ".join([sentences[0], *(each for each in sentences[1:] if not ADVICE.search(each))])
        fault = INTRODUCTION.sub(" ", fault)
        quoted = {token for span in re.findall(r"`+([^`]{1,120})`", fault) for token in TOKEN.findall(span)}
        tokens = quoted | {token for token in TOKEN.findall(fault) if CODE_LIKE.search(token)}
        prose = {each for pair in NAMED_IN_PROSE.findall(fault) for each in pair} | {*LISTED_IN_PROSE.findall(fault)}
        prose = {each for each in prose if stem(each.lower()) not in COMMON or f"{each}()" in fault}
        paths = {re.sub(r"[/:]+", ".", token.removesuffix(".py")) for token in tokens}
        own = {"true", "false", "none", "github", *(part for name in own_names for part in name.lower().split("-"))}
        own |= {re.sub(r"[-_]", "", name.lower()) for name in own_names}
        names = {name for path in paths for name in path.split(".") if not name.startswith("__init__")} | prose
        joined = {stem(left.lower() + right.lower()) for left, right in pairwise(re.findall(r"[A-Za-z]+", fault))}
        return cls(
            names=frozenset(name for name in names if len(name) > 1 and name.lower() not in own),
            paths=frozenset(paths | {each.replace("/", ".") for each in linked}),
            called=frozenset(prose),
            modules=frozenset(re.findall(r"(\w+)(?:\.py\b|`? module\b)", fault)),
            words=frozenset((words(fault) | joined) - words(" ".join(own_names))),
            spellings={stem(each): each for each in re.findall(r"[a-z]+", fault.lower())},
            weaknesses=spoken_of(fault),
            speaks_of_native_code=bool(NATIVE.search(text)),
            speaks_of_other_code=bool(OTHER_CODE.search(text)),
            speaks_of_malware=bool(MALICIOUS.search(text)),
        )

    @cached_property
    def telling_names(self) -> frozenset[str]:
        return frozenset(name for name in self.names if not (name.isalpha() and name.islower()))

    def points_at(self, definition: Definition) -> bool:
        """A plain word is a function's name only if it is said to be, or stands after its class's or module's."""
        name, owner = definition.short_name, definition.owner or definition.source.module
        if name not in self.names:
            return False
        if definition.kind == "function" and not definition.owner:
            # A module's function is written alone, or after any of the packages that export it.
            return name in self.called or any(f".{each}".endswith(f".{name}") for each in self.paths)
        qualified = f".{owner.rpartition('.')[2]}.{name}".lower()
        is_plain = name.isalpha() and name.islower()
        return not is_plain or name in self.called or any(f".{path}".lower().endswith(qualified) for path in self.paths)

    def names_module(self, module: str) -> bool:
        """By a path that ends in it, or as a file or module on its own."""
        package, _, last = module.rpartition(".")
        tail = f"{package.rpartition('.')[2]}.{last}"
        return bool(package) and (
            last in self.modules
            or ("_" in last.strip("_") and last in self.paths)
            or any(f".{path}".endswith(f".{tail}") for path in self.paths)
        )
