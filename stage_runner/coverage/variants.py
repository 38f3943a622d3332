"""New payloads from old ones: with a wanted word patched in, or in another encoding."""

import codecs
import re
from collections.abc import Iterator
from random import Random

ENCODING_HINT = re.compile(
    rb"(?i)utf.?(16|32)|ucs.?[24]|\bbom\b|byte.?order|0xfe\b|0xfeff|0xfffe|latin|8859|big.?endian"
)
PLACES = 6

_ENCODINGS = [
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
]
# One of each length in UTF-8; the last is a surrogate pair in UTF-16.
_WIDE_CHARACTERS = "é€\U0001f600"


def patched(payload: bytes, word: bytes, alternatives: list[bytes], random: Random) -> Iterator[bytes]:
    """The likeliest first: the word in place of one that the code next to its condition looks for."""
    for other in alternatives:
        if (len(other) == 1) == (len(word) == 1):
            for at in {payload.find(other), payload.rfind(other)} - {-1}:
                yield payload[:at] + word + payload[at + len(other) :]
    yield word + payload[len(word) :]
    yield payload + word
    # A small input tends to reach a condition with its last bytes.
    ends = range(max(len(payload) - PLACES // 2, 0), len(payload))
    for at in dict.fromkeys([*reversed(ends), *random.sample(range(len(payload)), min(len(payload), PLACES))]):
        yield payload[:at] + word + payload[at + len(word) :]
        yield payload[:at] + word + payload[at:]


def reencoded(payload: bytes, random: Random) -> Iterator[bytes]:
    """Text in each Unicode encoding, with and without a byte-order mark and wide characters."""
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        return
    if not (letters := [letter.end() for letter in re.finditer("[A-Za-z]", text)]):
        return
    at = random.choice(letters)
    widened = text[:at] + "".join(random.sample(_WIDE_CHARACTERS, random.randint(1, 3))) + text[at:]
    for mark, encoding in _ENCODINGS:
        yield random.choice([mark, mark, b""]) + text.encode(encoding)
        yield random.choice([mark, mark, b""]) + widened.encode(encoding)
