"""Durations as people type and read them."""

import re

UNITS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for name in names.split()
}
NUMBER = r"\d{1,9}(?:\.\d+)?|\.\d+"
PART = re.compile(rf"({NUMBER})\s*([a-z]+)\s*")


def parse_duration(typed: str, bare_unit: str = "s") -> float:
    """Seconds. `1h30` and `1:30` are refused, as either could mean two things."""
    text = typed.strip().lower()
    if text == "unlimited":
        return 0
    if re.fullmatch(NUMBER, text):
        text += bare_unit
    parts = PART.findall(text)
    if not parts or PART.sub("", text) or any(unit not in UNITS for _, unit in parts):
        raise ValueError(f"{typed!r} is not a duration. Write it like 90, 90s, 10m or 1h30m.")
    return sum(float(number) * UNITS[unit] for number, unit in parts)


def format_duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    first = next(index for index, (amount, _) in enumerate(parts) if amount)
    return "".join(f"{amount}{unit}" for amount, unit in parts[first : first + 2] if amount)
