"""Announcing new and regressed bugs. What is due is kept in the database, so a restart loses no announcement."""

import logging

from control_plane.output import OutputFolder
from control_plane.service.viewing import finding_view
from control_plane.settings import Settings
from control_plane.store import findings
from control_plane.store.database import Store, now
from control_plane.views import FindingView

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5
FIRST_RETRY_SECONDS = 10
MAX_TRIES = 10  # over about an hour and a half


def deliver_due(store: Store, settings: Settings) -> None:
    while settings.webhook_url:
        with store.read() as connection:
            if findings.due_announcement(connection) is None:
                return
        # The next try is booked before this one is made, which also keeps other replicas off it.
        with store.write() as connection:
            if (row := findings.due_announcement(connection, lock=True)) is None:
                return
            tries = row.announce_tries + 1
            again = now(connection) + FIRST_RETRY_SECONDS * 2**row.announce_tries if tries < MAX_TRIES else None
            findings.update(connection, row, announce_at=again, announce_tries=tries)
        if not _post(str(settings.webhook_url), finding_view(row, OutputFolder(settings.output))):
            return
        with store.write() as connection:
            findings.update(connection, row, announce_at=None)


def _post(url: str, finding: FindingView) -> bool:
    import httpx

    news = "regressed" if finding.status == "regressed" else "new"
    summary = f"Harrow: {news} {finding.crash_type} in {finding.function or '?'} ({finding.repository}), {finding.id}"
    # Chat services show `text`, and read <...> in it as a mention or a link.
    text = summary.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = {"schema_version": 1, "event": f"finding.{news}", "text": text, "finding": finding.model_dump(mode="json")}
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs URLs, and a webhook's URL is its secret
    try:
        with httpx.stream("POST", url, json=body, timeout=TIMEOUT_SECONDS) as reply:
            if reply.is_success:
                return True
            cause = f"status {reply.status_code}"
    except httpx.HTTPError as failure:
        cause = type(failure).__name__
    log.warning("The webhook did not take finding %s: %s", finding.id, cause)
    return False
