"""Kinds of weakness: how advisories speak of each, and what the code that has it, or cures it, is made of."""

import re
from typing import NamedTuple


class Weakness(NamedTuple):
    name: str
    in_text: re.Pattern[str]
    in_code: re.Pattern[str]


def _kind(name: str, in_text: str, in_code: str) -> Weakness:
    return Weakness(name, re.compile(in_text, re.IGNORECASE), re.compile(in_code, re.IGNORECASE))


# A string that is a regular expression which can backtrack.
REPEATING_PATTERN = r'^".*(?:[\])]|\\[swdSWD]|\.)[*+{]'

WEAKNESSES = (
    _kind("a slow regular expression", r"redos|regular.expression|\bregexp?\b|backtrack", REPEATING_PATTERN),
    _kind(
        "path traversal",
        r"travers|arbitrary (local )?files?|outside (of )?the|zip.?slip|\.\./|symlink|file inclusion",
        r'realpath|abspath|normpath|common(path|prefix)|relative_to|pardir|basename|isabs|^resolve$|^"/?\.\.|^sep$'
        r"|safe_?(join|path|extract)|secure_filename|islink|symlink|extractall|tar_?(file|safe)|travers",
    ),
    _kind(
        "cross-site scripting",
        r"\bxss\b|cross.site.script|(html|script) injection|javascript",
        r'^"[<>]$|escap|saniti[sz]|markup|mark_safe|format_html|bleach|javascript|quote|strip_?tags|Content-Security|nosniff',
    ),
    _kind(
        "command injection",
        r"(command|shell|argument|option) injection|(arbitrary|os|shell) commands?|shell meta|command execution"
        r"|saniti[sz]e.{0,20}arguments",
        r'^shell$|shlex|quote|^system$|popen|subprocess|check_(output|call)|^"--?$',
    ),
    _kind(
        "code execution",
        r"code (execution|injection)|arbitrary (python )?(code|command|function)|deseriali[sz]|\brce\b|pickle|\beval\b"
        r"|template injection|sandbox",
        r'^(eval|exec|loads?|__import__|import_module)$|pickle|literal_eval|safe_?(load|eval)|Loader$|sandbox|^"__?$',
    ),
    _kind(
        "SQL injection", r"sql.?injection|\bsqli\b", r'quote|escap|^execute$|bindparam|^".*\b(select|where|insert)\b'
    ),
    _kind(
        "XML entities",
        r"\bxxe\b|external.entit|entity expansion|billion laughs|xml bomb",
        r"defused|entit(y|ies)|external|XMLParser|make_parser|no_network|dtd|fromstring|etree",
    ),
    _kind(
        "an open redirect or a forged request",
        r"open.redirect|redirect (a )?users?|\bssrf\b|server.side request",
        r'urlparse|urlsplit|netloc|scheme|hostname|redirect|^"(//|\\)|safe_url|is_(private|global)|ip_?address|^"next$|^"/$',
    ),
    _kind("a forged form", r"csrf|xsrf|cross.site request", r'csrf|xsrf|^"POST$|samesite|require_POST|^"?origin$'),
    _kind("a timing leak", r"timing|constant.time|side.channel", r"compare_digest|constant_time|str_cmp|hmac"),
    _kind(
        "header injection",
        r"crlf|response splitting|smuggl|(header|log) injection|new.?line|control char",
        r'^"[\r\n]|^".*\\[rn]|content.length|transfer.encoding|chunk|fullmatch',
    ),
    _kind(
        "exhausted resources",
        r"exhaust|consum|excessive|unlimited|infinite|recursion|bomb|\b(large|long)\b|out.of.memory|uncontrolled|forever"
        r"|overflow|quadratic",
        r"max|limit|depth|too.?(many|large|big|long)|recursion|^<While>$|timeout",
    ),
    _kind(
        "unchecked certificates",
        r"certificate|\b(tls|ssl|mitm)\b|in.the.middle|host.?key",
        r"verify|check_hostname|match_hostname|CERT_|ssl|ca_?(certs|file)|host_?key",
    ),
    _kind(
        "loose file permissions",
        r"world.(read|writ)able|temporary (file|director)|race condition|/tmp|file permission",
        r"mkstemp|mktemp|mkdtemp|chmod|umask|^O_|^S_I|^(384|448)$|Temporary",
    ),
    _kind(
        "weak randomness", r"random|predict|guess|entropy|nonce", r"secrets|urandom|random|token_(hex|bytes|url)|uuid4"
    ),
    _kind(
        "leaked secrets",
        r"\blog(s|ged|ging)?\b|clear.?text|plain.?text|leak|disclos|expos",
        r"password|secret|mask|redact|sensitive|credential|authorization|^\"\*\*\*|no_log|^(debug|LOG|logger)$",
    ),
    _kind(
        "a missing check of rights",
        r"authori[sz]|authenticat|privilege|access control|permission|bypass",
        r"permission|forbidden|unauthori[sz]ed|is_(admin|active|superuser|authenticated)|^40[13]$|_required|denied|allow",
    ),
)


def spoken_of(text: str) -> tuple[Weakness, ...]:
    return tuple(each for each in WEAKNESSES if each.in_text.search(text))
