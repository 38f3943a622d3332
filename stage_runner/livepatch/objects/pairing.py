"""Which variable of the patched unit is which of the kernel's.

A function's static variable is called `name.N`, and any change to the file can shift N.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.objects.pieces import Piece, Pieces
from stage_runner.livepatch.objects.signatures import by_content, is_numbered, signature, stem

# What macros keep for one place in the code: that it has warned, its rate limit, its lock class, its debug switch.
BOOKKEEPING = re.compile(r"__already_done|__warned|__print_once|_+rs$|__key$")
DEBUG_SWITCHES = ("__dyndbg", "__verbose")


def is_bookkeeping(piece: Piece) -> bool:
    is_known = BOOKKEEPING.match(stem(piece)) or piece.section.name in DEBUG_SWITCHES or not piece.spans[0].data
    return is_numbered(piece) and bool(is_known)


def holds_state(piece: Piece) -> bool:
    return piece.is_writable and not is_bookkeeping(piece)


def pair(old: Pieces, new: Pieces) -> dict[Piece, Piece]:
    """From new to old, for functions too."""
    pairing = _Pairing(old, new)
    for piece in new.named.values():
        if not piece.is_literal and not is_numbered(piece) and piece.name in old.named:
            pairing.add(piece, old.named[piece.name])
    pairing.follow_unchanged()
    users = _users(old) | _users(new)
    pairing.match(lambda piece: (by_content(piece), users.get(piece)))
    pairing.match(by_content)
    # What still has a namesake has had its value or its type changed, and the comparison will say so.
    pairing.match(lambda piece: (stem(piece), users.get(piece)) if _is_shared(piece) else piece)
    return pairing.pairs


def _is_shared(piece: Piece) -> bool:
    """Other code may hold on to it, so a copy with other contents cannot stand in for it."""
    aims = [each.target for each in piece.references()]
    return holds_state(piece) or any(not isinstance(aim, Piece) or aim.is_function for aim in aims)


@dataclass
class _Pairing:
    old: Pieces
    new: Pieces
    pairs: dict[Piece, Piece] = field(default_factory=dict)
    _taken: set[Piece] = field(default_factory=set)

    def add(self, new: Piece, old: Piece) -> None:
        self.pairs[new] = old
        self._taken.add(old)

    def follow_unchanged(self) -> None:
        """Where the code is the same, so is what each instruction refers to."""
        pending = list(self.pairs.items())
        while pending:
            new, old = pending.pop()
            if signature(new, by_content) != signature(old, by_content):
                continue
            for ours, theirs in zip(new.references(), old.references(), strict=True):
                aim, earlier = ours.target, theirs.target
                if not isinstance(aim, Piece) or not isinstance(earlier, Piece) or aim.is_literal:
                    continue
                if aim not in self.pairs and earlier not in self._taken and stem(aim) == stem(earlier):
                    self.add(aim, earlier)
                    pending.append((aim, earlier))

    def match(self, key: Callable[[Piece], Hashable]) -> None:
        groups: dict[Hashable, tuple[list[Piece], list[Piece]]] = defaultdict(lambda: ([], []))
        for side, pieces, done in ((0, self.new, self.pairs), (1, self.old, self._taken)):
            for piece in sorted(pieces.data, key=lambda piece: (len(piece.name), piece.name)):
                if is_numbered(piece) and piece not in done:
                    groups[key(piece)][side].append(piece)
        for news, olds in groups.values():
            if news and olds and len(news + olds) > 2 and holds_state(news[0]) and is_plain_data(news[0]):
                message = f"Several static variables are called `{stem(news[0])}`, and they cannot be told apart."
                raise ProblemError("static_local", message, "Give any that the patch adds a name of its own.")
            for new, old in zip(news, olds, strict=False):
                self.add(new, old)


def is_plain_data(piece: Piece) -> bool:
    """A module can bring its own. Other sections register something with the kernel, or are gone after boot."""
    name = piece.section.name
    return name.startswith((".rodata", ".bss", ".data")) or name in DEBUG_SWITCHES


def _users(pieces: Pieces) -> dict[Piece, frozenset[str]]:
    """The functions that refer to each variable, by the names that they have in the source."""
    users = defaultdict(set)
    for piece in pieces.named.values():
        for reference in piece.references():
            if isinstance(reference.target, Piece):
                users[reference.target].add(stem(piece).partition(".")[0])
    return {piece: frozenset(names) for piece, names in users.items()}
