"""From a kernel CVE's id to the commits that fix it, and their patches."""

from stage_runner.cve.lookup import look_up, look_up_commit

__all__ = ["look_up", "look_up_commit"]
