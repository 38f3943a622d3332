"""The parts of SARIF 2.1.0 that every kind of finding shares."""

from importlib import metadata
from typing import Any
from urllib.parse import quote

SOURCE_ROOT = "%SRCROOT%"


def log(rules: list[dict[str, Any]], results: list[dict[str, Any]]) -> dict[str, Any]:
    driver = {"name": "Harrow", "version": metadata.version("harrow"), "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }


def message(text: str) -> dict[str, str]:
    """Brackets would read as a link, and braces as a placeholder."""
    return {"text": text.translate({ord("["): r"\[", ord("]"): r"\]", ord("{"): "{{", ord("}"): "}}"})}


def location(file: str, line: int, base: str = SOURCE_ROOT) -> dict[str, Any]:
    artifact = {"uri": quote(file), "uriBaseId": base}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": max(line, 1)}}}
