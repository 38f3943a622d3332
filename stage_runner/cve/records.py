"""The formats in which a kernel CVE is published: CVE JSON 5, OSV, and the kernel's own table of pairs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from stage_runner.contracts.cve import FixCommit

COMMIT = re.compile(r"[0-9a-f]{7,40}")
RELEASE = re.compile(r"([0-9]{1,3})\.([0-9]{1,3})(?:\.([0-9]{1,4}))?")
KERNEL_TREE = re.compile(r"\w+://(git\.kernel\.org/(stable|linus|.*\blinux[\w.-]*\.git)|github\.com/\w+/linux)\b")
COMMIT_LINK = re.compile(r"(?:/c/|/linus/|/commit/|[?&;](?:id|h)=|%3Bh=)([0-9a-f]{7,40})\b")


@dataclass
class Record:
    id: str
    title: str
    description: str
    withdrawn: bool
    files: list[str] = field(default_factory=list)
    fixes: list[FixCommit] = field(default_factory=list)
    only_linked: bool = False  # the commits come from its references, which may link more than the fix


def release_order(release: str) -> tuple[int, ...]:
    found = RELEASE.match(release)
    assert found
    return tuple(int(part or 0) for part in found.groups())


def series_of(release: str) -> str:
    return ".".join(map(str, release_order(release)[:2]))


def read_record(document: Any) -> Record:
    """Raises ValueError for what is neither format."""
    try:
        return _read_cve(document) if "cveMetadata" in document else _read_osv(document)
    except (KeyError, TypeError, AttributeError) as failure:
        raise ValueError(repr(failure)) from None


def read_pairs(table: str) -> list[FixCommit]:
    """A .dyad file has lines of `vulnerable release:commit:fixed release:commit`, with 0:0 for never fixed."""
    rows = (line.strip().split(":") for line in table.splitlines())
    fixed = {row[3]: row[2] for row in rows if len(row) == 4 and RELEASE.match(row[2]) and COMMIT.fullmatch(row[3])}
    return [_fix(commit, release) for commit, release in fixed.items()]


def _read_cve(document: dict[str, Any]) -> Record:
    facts, container = document["cveMetadata"], document["containers"]["cna"]
    english = [each["value"] for each in container.get("descriptions", []) if each["lang"].startswith("en")]
    record = Record(
        id=str(facts.get("cveId") or facts["cveID"]),  # the kernel's own copies spell it the second way
        title=str(container.get("title", "")),
        description=str(next(iter(english), "")),
        withdrawn=facts.get("state") == "REJECTED",
    )
    products = [each for each in container.get("affected", []) if KERNEL_TREE.match(each.get("repo", ""))]
    record.files = list(dict.fromkeys(str(file) for each in products for file in each.get("programFiles", [])))
    spans = [span for each in products for span in each.get("versions", [])]
    in_git = [span for span in spans if span.get("versionType") == "git"]
    releases = [
        span["version"] if span["status"] == "unaffected" else span.get("lessThan", "")
        for span in spans
        if span.get("versionType") != "git" and (span["status"] == "affected" or "lessThanOrEqual" in span)
    ]
    fixed, introduced = [span.get("lessThan", "") for span in in_git], [span["version"] for span in in_git]
    _settle(record, fixed, introduced, releases, container.get("references", []))
    return record


def _read_osv(document: dict[str, Any]) -> Record:
    record = Record(
        id=str(document["id"]),
        title=str(document.get("summary", "")),
        description=str(document.get("details", "")),
        withdrawn="withdrawn" in document,
    )
    in_git, in_releases = [], []
    for affected in document.get("affected", []):
        for span in affected.get("ranges", []):
            if span["type"] == "GIT" and KERNEL_TREE.match(span.get("repo", "")):
                in_git += span["events"]
            elif span["type"] != "GIT" and affected.get("package", {}).get("ecosystem") == "Linux":
                in_releases += span["events"]
    fixed, introduced = ([event[name] for event in in_git if name in event] for name in ("fixed", "introduced"))
    releases = [event["fixed"] for event in in_releases if "fixed" in event]
    _settle(record, fixed, introduced, releases, document.get("references", []), mainline_unlisted=True)
    return record


def _settle(
    record: Record,
    fixed: list[str],
    introduced: list[str],
    releases: list[str],
    references: list[dict[str, Any]],
    mainline_unlisted: bool = False,
) -> None:
    """Commits and releases stand in two lists, each oldest first. They are paired only where they add up."""
    urls = (reference["url"] for reference in references)
    linked = _distinct(found[1] for url in urls if KERNEL_TREE.match(url) and (found := COMMIT_LINK.search(url)))
    commits = _distinct(commit for commit in fixed if COMMIT.fullmatch(commit))
    # Records made from version numbers give a release's tag as `fixed`, and that commit is not the fix.
    if not commits or (linked and not any(_same(commit, link) for commit in commits for link in linked)):
        record.only_linked = True
        record.fixes = [FixCommit(commit=link) for link in linked if not any(_same(link, old) for old in introduced)]
        return
    commits = [next((link for link in linked if link.startswith(commit)), commit) for commit in commits]
    known: list[str | None] = [*sorted(set(filter(RELEASE.match, releases)), key=release_order)]
    if mainline_unlisted and len(known) == len(commits) - 1:
        known.append(None)
    if len(known) != len(commits):
        known = [None] * len(commits)
    record.fixes = [_fix(commit, release) for commit, release in zip(commits, known, strict=True)]


def _fix(commit: str, release: str | None) -> FixCommit:
    return FixCommit(commit=commit, release=release, series=series_of(release) if release else None)


def _same(one: str, other: str) -> bool:
    return min(len(one), len(other)) >= 7 and (one.startswith(other) or other.startswith(one))


def _distinct(commits: Iterable[str]) -> list[str]:
    """Of a commit's spellings, the longest."""
    longest: dict[str, str] = {}
    for commit in commits:
        longest[commit[:7]] = max(longest.get(commit[:7], ""), commit, key=len)
    return list(longest.values())
