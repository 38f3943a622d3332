"""New payloads from old ones: with a wanted word patched in, or in another encoding."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from stage_runner.coverage.chance import Chance

ENCODING_HINT = re.compile(
    rb"(?i)utf.?(16|32)|ucs.?[24]|\bbom\b|byte.?order|0xfe\b|0xfeff|0xfffe|latin|8859|big.?endian"
)
MOST_PLACES = 32

_ENCODINGS = [
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
]
# One of each length in UTF-8; the last is a surrogate pair in UTF-16.
_WIDE_CHARACTERS = "é€\U0001f600"


class Patch(NamedTuple):
    data: bytes
    cursor: int | None  # just after what was put in


def likely_patches(payload: bytes, word: bytes, alternatives: list[bytes], cursor: int | None) -> Iterator[Patch]:
    """The word where the last patch ended, in place of one that code nearby looks for, and at either end."""
    if cursor is not None:
        for at in range(cursor, max(cursor - 2, -1), -1):
            yield _put(payload, word, at, len(word))
            yield _put(payload, word, at, 0)
    yield _put(payload, word, 0, len(word))
    # A small input tends to reach a condition with its last bytes.
    for at in range(len(payload), max(len(payload) - 2, -1), -1):
        yield _put(payload, word, at, len(word))
    for other in alternatives:
        if (len(other) == 1) == (len(word) == 1):
            for at in {payload.find(other), payload.rfind(other)} - {-1}:
                yield _put(payload, word, at, len(other))


def patches_anywhere(payload: bytes, word: bytes, chance: Chance) -> Iterator[Patch]:
    for at in chance.up_to(MOST_PLACES, range(len(payload))):
        yield _put(payload, word, at, chance.choice([0, len(word), len(word)]))


def _put(payload: bytes, word: bytes, at: int, replaced: int) -> Patch:
    return Patch(payload[:at] + word + payload[at + replaced :], at + len(word))


def reencoded(payload: bytes, chance: Chance) -> Iterator[bytes]:
    """Text in each Unicode encoding, with and without a byte-order mark and wide characters."""
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        return
    if not (letters := [letter.end() for letter in re.finditer("[A-Za-z]", text)]):
        return
    at = chance.choice(letters)
    widened = text[:at] + "".join(chance.sample(_WIDE_CHARACTERS, chance.randint(1, 3))) + text[at:]
    for mark, encoding in _ENCODINGS:
        yield chance.choice([mark, mark, b""]) + text.encode(encoding)
        yield chance.choice([mark, mark, b""]) + widened.encode(encoding)
