"""A kernel CVE, with the commits that fix it."""

import re

from stage_runner.contracts.base import Document, Model, Problem

# The environment of a `fetch` stage. The first may hold several addresses, apart by spaces.
CVE_URL_VARIABLE = "HARROW_CVE_URL"  # with {id}, and {year} if need be
PATCH_URL_VARIABLE = "HARROW_PATCH_URL"  # with {commit}

# Ids copied from advisories and web pages come with every kind of hyphen.
CVE_ID = re.compile(r"CVE[-\u2010-\u2015]([0-9]{4})[-\u2010-\u2015]([0-9]{4,19})", re.IGNORECASE)


class FixCommit(Model):
    commit: str
    release: str | None = None  # the first that has it, such as 6.1.78; None where the record does not say
    series: str | None = None  # such as 6.1


class FixPatch(FixCommit):
    subject: str
    patch: str  # as `git format-patch` writes it
    url: str


class CveLookup(Document):
    id: str
    title: str = ""
    description: str = ""
    url: str  # of the record
    files: list[str] = []
    fixes: list[FixCommit]  # in every series
    chosen: list[FixPatch]  # what to apply to the kernel that was named, in order
    notes: list[str] = []


class CveAnswer(Model):
    """What `python -m stage_runner.cve` prints."""

    found: CveLookup | None = None
    error: Problem | None = None
