"""What a function's own documentation says that it will not cope with."""

import re

_INPUT = r"(?:input|data|payload|bytes|text|stream|buffer|source|string)s?"
ONLY_FOR_GOOD_INPUT = re.compile(
    r"(?:\bnot|n't|never)\b[^.]{0,40}\b(?:protect|safe|use|guard|check)[^.]{0,40}\b(?:malicious|untrusted|malformed)"
    rf"|\b(?:only|must|assumes?)\b[^.]{{0,40}}(?<!un)\btrusted\b"
    rf"|\b{_INPUT} must (?:already )?(?:be|have been) (?:well-formed|validated|valid UTF-?8)"
    rf"|\bassumes? (?:that )?(?:the |its )?{_INPUT} (?:is|are) (?:valid|well-formed)",
    re.IGNORECASE,
)


def hostile_input_warning(doc: str) -> str:
    """The sentence which says that the function is not for a fuzzer's kind of input, if there is one."""
    sentences = re.split(r"(?<=[.!])\s", " ".join(doc.split()))
    return next((sentence[:300] for sentence in sentences if ONLY_FOR_GOOD_INPUT.search(sentence[:1000])), "")
