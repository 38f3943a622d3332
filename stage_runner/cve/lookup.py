"""Fetching a CVE's record, choosing the fix that suits a kernel, and fetching its patches."""

import email
import email.policy
import json
import os
import re
from contextlib import closing, suppress

import httpx

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.cve import CVE_ID, CVE_URL_VARIABLE, PATCH_URL_VARIABLE, CveLookup, FixCommit, FixPatch
from stage_runner.cve.records import COMMIT, RELEASE, Record, read_pairs, read_record, release_order, series_of
from stage_runner.fetching.web import Web, without_login

RECORD_URLS = (
    "https://git.kernel.org/pub/scm/linux/security/vulns.git/plain/cve/published/{year}/{id}.json"
    " https://api.osv.dev/v1/vulns/{id}"
)
PATCH_URLS = "https://git.kernel.org/pub/scm/linux/kernel/git/stable/linux.git/patch/?id={commit}"

MAX_RECORD_BYTES = 16 << 20  # OSV lists every affected tag
MAX_PATCH_BYTES = 4 << 20
MAX_COMMITS = 40
BACKPORT = re.compile(r"^(commit [0-9a-f]{12,40} upstream|\[ ?upstream commit [0-9a-f]{12,40})", re.I | re.M)
ELSEWHERE = "Give the fix as a patch file or a commit instead."
OUTAGE = f"Try again later, name a mirror in {CVE_URL_VARIABLE} and {PATCH_URL_VARIABLE}, or give a patch file."


def look_up(cve: str, kernel: str | None = None, seconds: float = 60) -> CveLookup:
    """`kernel` is a release or a series, such as 6.1.0-18-amd64 or 6.1. With none, the mainline fix is chosen."""
    parts = CVE_ID.fullmatch(cve.strip())
    if not parts:
        raise ProblemError("bad_cve", f"{cve[:80]!r} is not a CVE id.", "Write it as CVE-2024-12345.")
    version = RELEASE.search(kernel or "")
    if kernel and not version:
        raise ProblemError("bad_kernel", f"{kernel[:80]!r} holds no kernel version.", "Write it as 6.1 or 6.1.78.")
    name = f"CVE-{parts[1]}-{parts[2]}"
    record_urls = [url.replace("{year}", parts[1]) for url in _addresses(CVE_URL_VARIABLE, RECORD_URLS, "{id}")]
    patch_urls = _addresses(PATCH_URL_VARIABLE, PATCH_URLS, "{commit}")
    with closing(Web(seconds, "cve_unavailable", OUTAGE)) as web:
        url, record = _record(web, name, [url.replace("{id}", name) for url in record_urls])
        wanted, notes = _choose(record, series_of(version[0]) if version else None)
        if len(wanted) > MAX_COMMITS:
            raise ProblemError("bad_cve", f"{name} names more than {MAX_COMMITS} commits.", ELSEWHERE)
        chosen = _without_backports([_patch(web, fix, patch_urls) for fix in wanted])
    return CveLookup(
        id=name,
        title=record.title or chosen[0].subject,
        description=record.description,
        url=without_login(url),
        files=record.files,
        fixes=record.fixes,
        chosen=chosen,
        notes=notes,
    )


def look_up_commit(commit: str, seconds: float = 60) -> FixPatch:
    if not COMMIT.fullmatch(commit):
        raise ProblemError("bad_commit", f"{commit[:80]!r} is not a commit's hash.", "Give 7 to 40 of its digits.")
    with closing(Web(seconds, "cve_unavailable", OUTAGE)) as web:
        return _patch(web, FixCommit(commit=commit), _addresses(PATCH_URL_VARIABLE, PATCH_URLS, "{commit}"))


def _addresses(variable: str, default: str, placeholder: str) -> list[str]:
    """Those that are set replace the defaults, so nothing is asked of a host that the operator did not name."""
    addresses = os.environ.get(variable, "").split() or default.split()
    with suppress(httpx.InvalidURL):
        urls = [httpx.URL(address) for address in addresses]
        if all(url.scheme in ("http", "https") and url.host for url in urls) and all(
            placeholder in address for address in addresses
        ):
            return addresses
    message = f"{variable} must be an http or https address with {placeholder} in it."
    raise ProblemError("bad_setting", message, f"The default is {default.split()[0]}")


def _record(web: Web, name: str, urls: list[str]) -> tuple[str, Record]:
    """From the first address that names a fix. An outage is never reported as "no such CVE"."""
    outage, cause = None, f"is not published at {' or '.join(map(without_login, urls))}"
    for url in urls:
        try:
            record = _record_at(web, name, url)
        except ProblemError as failure:
            outage = outage or failure
            continue
        if record and record.withdrawn:
            raise ProblemError("bad_cve", f"{name} was rejected or withdrawn.", f"If you still want it: {ELSEWHERE}")
        if record and record.fixes:
            return url, record
        if record:
            cause = "names no commit of the Linux kernel as its fix"
    raise outage or ProblemError("bad_cve", f"{name} {cause}.", f"Check the id. {ELSEWHERE}")


def _record_at(web: Web, name: str, url: str) -> Record | None:
    body = web.read(url, MAX_RECORD_BYTES)
    if body is None:
        return None
    try:
        record = read_record(json.loads(body))
    except (ValueError, RecursionError):
        raise web.problem(url, "sent neither a CVE record nor an OSV one") from None
    if record.id.upper() != name:
        raise web.problem(url, f"sent the record of {record.id[:40]!r}")
    if url.endswith(".json") and record.fixes and not record.only_linked:
        # The kernel publishes each commit's release beside the record, which itself only implies it.
        with suppress(ProblemError):
            table = web.read(url.removesuffix("json") + "dyad", MAX_RECORD_BYTES) or b""
            record.fixes = read_pairs(table.decode(errors="replace")) or record.fixes
    return record


def _choose(record: Record, series: str | None) -> tuple[list[FixCommit], list[str]]:
    by_series: dict[str, list[FixCommit]] = {}
    for fix in sorted((fix for fix in record.fixes if fix.release), key=lambda fix: release_order(fix.release or "")):
        by_series.setdefault(fix.series or "", []).append(fix)
    unplaced = [fix for fix in record.fixes if not fix.release]
    if record.only_linked:
        return unplaced, ["The record marks no commit as the fix. These are the ones that it links: check them."]
    if not by_series:
        return unplaced, ["The record does not say which series each commit is for, so this is the mainline fix."]
    newest = unplaced or list(by_series.values())[-1]
    if series is None or series in by_series:
        return by_series.get(series or "", newest), []
    if later := next((each for each in by_series if release_order(each) > release_order(series)), None):
        return by_series[later], [f"No fix was published for {series}, which may be unaffected. This is for {later}."]
    if unplaced:
        return unplaced, [f"No backport was published for {series}. This is the mainline fix."]
    return newest, [f"The fix is in {newest[-1].release}, so {series} should have it already."]


def _patch(web: Web, fix: FixCommit, templates: list[str]) -> FixPatch:
    failures = []
    for template in templates:
        url = template.replace("{commit}", fix.commit)
        try:
            body = web.read(url, MAX_PATCH_BYTES)
        except ProblemError as failure:
            failures.append(failure)
            continue
        # A wall against robots answers 200 with a page, and cgit shows its newest commit when it misses the id.
        if body and body.startswith(f"From {fix.commit}".encode()) and b"\ndiff --git " in body:
            subject = email.message_from_bytes(body, policy=email.policy.default).get("Subject", "")
            subject, patch = re.sub(r"^\[PATCH[^]]*] *", "", subject), body.decode(errors="replace")
            return FixPatch(**fix.model_dump(), subject=subject, patch=patch, url=without_login(url))
        failures.append(web.problem(url, f"did not send the patch of commit {fix.commit}"))
    raise failures[0]


def _without_backports(patches: list[FixPatch]) -> list[FixPatch]:
    """Commits of no known series may be one change several times over. The original stands for its backports."""
    if all(patch.release for patch in patches):
        return patches
    originals = [patch for patch in patches if not BACKPORT.search(patch.patch)]
    return list({patch.subject: patch for patch in originals or patches}.values())
