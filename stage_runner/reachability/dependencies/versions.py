"""Versions and environment markers."""

import re
from functools import cache
from itertools import product

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

SYSTEMS = {"linux": ("posix", "Linux"), "darwin": ("posix", "Darwin"), "win32": ("nt", "Windows")}
MACHINES = ("x86_64", "aarch64", "arm64", "AMD64")
EVERY_PYTHON = [f"3.{minor}" for minor in range(6, 20)]


@cache
def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def sortable(text: str) -> Version:
    """A version from before today's rules counts as the numbers that it starts with."""
    numbers = re.search(r"\d+(\.\d+)*", text)
    return parse_version(text) or Version(numbers[0] if numbers else "0")


def public(text: str) -> str:
    """A build such as 2.1+cpu has the faults of the release that it was made from."""
    return text.partition("+")[0]


def allows_python(specifier: str, python: str) -> bool:
    try:
        return SpecifierSet(specifier).contains(_newest_of(python))
    except InvalidSpecifier:
        return True


def _newest_of(python: str) -> str:
    return python if python.count(".") > 1 else f"{python}.99"


def applies(
    marker: Marker | None, python: str, extra: str = "", system: str = "linux", machine: str = "x86_64"
) -> bool:
    environment = {
        "python_version": ".".join(python.split(".")[:2]),
        "python_full_version": _newest_of(python),
        "sys_platform": system,
        "os_name": SYSTEMS[system][0],
        "platform_system": SYSTEMS[system][1],
        "platform_machine": machine,
        "extra": extra,
    }
    try:
        return marker is None or marker.evaluate(environment)
    except (UndefinedComparison, UndefinedEnvironmentName, InvalidVersion, KeyError):
        return True


def applies_somewhere(marker: Marker | None, python: str | None) -> bool:
    """A project is not deployed only where it is audited."""
    if marker is None or re.search(r"implementation|platform_(release|version)", str(marker)):
        return True
    extras = ["", *re.findall(r'extra == "(.*?)"', str(marker))]
    places = product([python] if python else EVERY_PYTHON, extras, SYSTEMS, MACHINES)
    return any(applies(marker, *place) for place in places)
