"""How much code each public function can run, and what that code does to the machine. An estimate."""

import re
from collections import defaultdict

from stage_runner.contracts.api import Api
from stage_runner.knowledge.references import References, Symbol

MAP_BITS = 4096
HAZARD = re.compile(
    r"system|popen|exec[lv]p?e?|posix_spawnp?|v?fork|kill|socket|connect|getaddrinfo|gethostbyname|dlopen|"
    r"unlink(at)?|rmdir|rename(at)?|mkdir(at)?|chdir|chmod|chown|symlink|setenv|u?sleep|nanosleep|getchar"
)
EXIT = re.compile(r"_?exit|_Exit")
OPEN = re.compile(r"f?open(at)?(64)?|freopen(64)?|_ZNSt\w*(fstream|filebuf)\w*")
FREE = re.compile(r"free|realloc|_Zd[la]Pvm?")
# Further away than this many calls, a hazard is an error path or an optional back end, not the function's purpose.
NEAR = 2


def add_reach(api: Api, references: References) -> None:
    maps = _reach_maps(references)
    api.uses_longjmp = any("longjmp" in name for name in references.globals)
    for function in api.functions:
        if not (symbol := references.globals.get(function.symbol)) or symbol.source is None:
            continue
        function.reach_map = f"{maps[symbol] >> 1:x}"
        function.may_free = bool(maps[symbol] & 1)
        called = _external_calls(symbol)
        function.opens_files = any(OPEN.fullmatch(name) for name in called)
        function.hazards = sorted(
            name for name, depth in called.items() if HAZARD.fullmatch(name) or (EXIT.fullmatch(name) and depth == 0)
        )


def _reach_maps(references: References) -> dict[Symbol, int]:
    """Each function gets bits in proportion to its size. The lowest bit stands for freeing memory."""
    functions = [symbol for symbol in references.defined if symbol.is_function]
    bytes_per_bit = max(sum(symbol.size for symbol in functions) // MAP_BITS, 64)
    maps: dict[Symbol, int] = defaultdict(int)
    position = 1
    for symbol in functions:
        width = symbol.size // bytes_per_bit + 1
        maps[symbol] = ((1 << width) - 1) << position
        position += width
    for name, symbol in references.globals.items():
        maps[symbol] |= bool(FREE.fullmatch(name))
    users = defaultdict(list)
    for symbol in references.defined:
        for other in symbol.calls + symbol.mentions:
            users[other].append(symbol)
    changed = {symbol for symbol, bits in maps.items() if bits}
    while changed:
        grown = set()
        for symbol in changed:
            for user in users[symbol]:
                if (merged := maps[user] | maps[symbol]) != maps[user]:
                    maps[user] = merged
                    grown.add(user)
        changed = grown
    return maps


def _external_calls(symbol: Symbol) -> dict[str, int]:
    found: dict[str, int] = {}
    callers = {symbol}
    for depth in range(NEAR + 1):
        callers = {callee for caller in callers for callee in caller.calls}
        found = {callee.name: depth for callee in callers if callee.source is None} | found
    return found
