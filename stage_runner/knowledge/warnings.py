"""What a function's own documentation says that it will not cope with, and how it says that it failed."""

import re

_INPUT = r"(?:input|data|payload|bytes|text|stream|buffer|source|string)s?"
ONLY_FOR_GOOD_INPUT = re.compile(
    r"(?:\bnot|n't|never)\b[^.]{0,40}\b(?:protect|safe|use|guard|check)[^.]{0,40}\b(?:malicious|untrusted|malformed)"
    rf"|\b(?:only|must|assumes?)\b[^.]{{0,40}}(?<!un)\btrusted\b"
    rf"|\b{_INPUT} must (?:already )?(?:be|have been) (?:well-formed|validated|valid UTF-?8)"
    rf"|\bassumes? (?:that )?(?:the |its )?{_INPUT} (?:is|are) (?:valid|well-formed)",
    re.IGNORECASE,
)
ASKS_OF_MEMORY = re.compile(
    r"(?i)\b(at least|(large|big|long) enough|padd(ed|ing)|multiple of|assum\w+|valid UTF|"
    r"(no|without|not) (\w+ )?(check|validat)\w*)"
)
ZERO_FAILS = re.compile(r"(?i)(?<![\w-])(?:0|zero|false)\b,? (?:on|upon|for|if|in case of) (?:an? )?(?:error|fail)")
ZERO_SUCCEEDS = re.compile(r"(?i)(?<![\w-])(?:0|zero)\b,? (?:on|upon|for|if) success")


def hostile_input_warning(doc: str) -> str:
    """The sentence which says that the function is not for a fuzzer's kind of input, if there is one."""
    return _first_sentence(doc, ONLY_FOR_GOOD_INPUT)


def condition_on_memory(doc: str) -> str:
    """The first sentence that may say how large a buffer must be, or what is taken for granted of its content."""
    return _first_sentence(doc, ASKS_OF_MEMORY)


def _first_sentence(doc: str, pattern: re.Pattern[str]) -> str:
    sentences = re.split(r"(?<=[.!])\s", " ".join(doc.split()))
    return next((sentence[:300] for sentence in sentences if pattern.search(sentence[:1000])), "")


def reports_failure(doc: str, result: int) -> bool:
    return result < 0 or bool((ZERO_FAILS if result == 0 else ZERO_SUCCEEDS).search(" ".join(doc.split())))
