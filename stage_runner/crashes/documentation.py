"""What a function's own documentation says that it will not cope with."""

import re

from stage_runner.contracts.crashes import Evidence, Trace
from stage_runner.crashes.case import Bench
from stage_runner.crashes.evidence import entry_of

_INPUT = r"(?:input|data|payload|bytes|text|stream|buffer|source|string)s?"
ONLY_FOR_GOOD_INPUT = re.compile(
    r"(?:\bnot|n't|never)\b[^.]{0,40}\b(?:protect|safe|use|guard|check)[^.]{0,40}\b(?:malicious|untrusted|malformed)"
    rf"|\b(?:only|must|assumes?)\b[^.]{{0,40}}(?<!un)\btrusted\b"
    rf"|\b{_INPUT} must (?:already )?(?:be|have been) (?:well-formed|validated|valid UTF-?8)"
    rf"|\bassumes? (?:that )?(?:the |its )?{_INPUT} (?:is|are) (?:valid|well-formed)",
    re.IGNORECASE,
)


def documented_limit(trace: Trace, bench: Bench) -> Evidence | None:
    """A function that says that it is not for hostile input has promised nothing about a fuzzer's."""
    entry = entry_of(trace.stack)
    if not (function := bench.declaration(entry) if entry else None):
        return None
    for sentence in re.split(r"(?<=[.!])\s", " ".join(function.doc.split())):
        if ONLY_FOR_GOOD_INPUT.search(sentence[:1000]):
            text = f'The documentation of {function.name} says: "{sentence[:300]}"'
            return Evidence(points_to="harness", source="documentation", text=text)
    return None
