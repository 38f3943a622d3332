"""Tools for tasks of every kind. Their docstrings are what a host's model reads."""

import codecs
from dataclasses import dataclass
from typing import Annotated, Any

import anyio
from mcp.server.mcpserver import Context
from pydantic import Field, JsonValue

from control_plane.mcp.plane import Plane, TaskId, Wait
from control_plane.mcp.reports import Excerpt, Listing, TaskReport, in_brief, report_on
from control_plane.views import FindingFilter, FindingStatus, Status, TaskFilter
from stage_runner.contracts.base import Line, ProblemError
from stage_runner.contracts.task import TaskKind, TaskSpec

EXCERPT_BYTES = 32 << 10

Cursor = Annotated[Line | None, Field(description="`next_cursor` of the page before.")]
Limit = Annotated[int, Field(ge=1, le=100)]
Offset = Annotated[int, Field(ge=0, le=2**40, description="`next_offset` of the part before.")]


@dataclass(frozen=True)
class TaskTools:
    plane: Plane

    async def submit_task(self, job: TaskSpec, context: Context[Any, Any], wait_seconds: Wait = 0) -> TaskReport:
        """Start a task of any kind. `code_url` is a git URL, or the absolute path of a folder or an archive.

        fuzz: find crashes in a C or C++ repository. harness: fuzz one `function` of it. audit: tell which known
        vulnerabilities in a Python project's dependencies its code can reach. repro: replay a `finding`.
        livepatch: several `fixes` for one `kernel`. ask: put a `goal` to Harrow's agent; `code_url` is task:ID.
        """
        started = await anyio.to_thread.run_sync(self.plane.submit, [job])
        return await self.plane.follow(started, wait_seconds, context)

    async def get_task(self, task: TaskId, context: Context[Any, Any], wait_seconds: Wait = 0) -> TaskReport:
        """A task's status and, in brief, its result. One that found bugs is a `success`."""
        job = await anyio.to_thread.run_sync(self.plane.client.get, task)
        return await self.plane.follow(job, wait_seconds, context)

    def list_tasks(
        self, status: Status | None = None, kind: TaskKind | None = None, cursor: Cursor = None, limit: Limit = 20
    ) -> Listing:
        """Tasks, newest first."""
        page = self.plane.client.tasks(TaskFilter(status=status, kind=kind), cursor, limit)
        reports = (report_on(job, with_result=False) for job in page.items)
        items: list[JsonValue] = [report.model_dump(mode="json", exclude_defaults=True) for report in reports]
        return Listing(items=items, next_cursor=page.next_cursor)

    def stop_task(self, task: TaskId) -> TaskReport:
        """Stop a task. Nothing is lost: it can be resumed."""
        return report_on(self.plane.client.stop(task))

    def resume_task(self, task: TaskId) -> TaskReport:
        """Carry on a stopped task from the stage that it was in."""
        return report_on(self.plane.client.resume(task))

    def list_findings(
        self,
        task: TaskId | None = None,
        verdict: Annotated[Line | None, Field(description="Such as real_bug, reachable or unknown.")] = None,
        status: Annotated[FindingStatus | None, Field(description="Only without `task`.")] = None,
        cursor: Cursor = None,
        limit: Limit = 20,
    ) -> Listing:
        """One task's findings in brief, an audit's included. Without `task`: the crashes of all tasks."""
        if task is None:
            where = FindingFilter.model_validate({"verdict": verdict, "status": status})
            page = self.plane.client.findings(where, cursor, limit)
            items = [in_brief(found.model_dump(mode="json")) for found in page.items]
            return Listing(items=items, next_cursor=page.next_cursor)
        if status:
            raise ProblemError("bad_option", "Findings have a `status` only across tasks.", "Leave out `task`.")
        if not (cursor or "0").isdecimal():
            raise ProblemError("bad_cursor", "That cursor is not from this list.")
        everything = self._findings_of(task)
        found, start = [each for each in everything if verdict in (None, each["verdict"])], int(cursor or 0)
        if everything and not found:  # a misspelt verdict must not read as a clean result
            verdicts = ", ".join(sorted({each["verdict"] for each in everything}))
            raise ProblemError("not_found", f"No finding is {verdict!r}.", f"This task's are: {verdicts}.")
        following = str(start + limit) if found[start + limit :] else None
        return Listing(items=[in_brief(each) for each in found[start : start + limit]], next_cursor=following)

    def get_finding(self, finding: Line, task: TaskId | None = None) -> Listing:
        """A finding in full, with its evidence. An audit's needs `task`, and may be named by an alias.

        A crash's report is crashes/<id>/crash_info.md, for read_task_file.
        """
        if task is None:
            return Listing(items=[self.plane.client.finding(finding).model_dump(mode="json")])
        # One advisory may affect several packages.
        named = (each for each in self._findings_of(task) if finding in (each["id"], *each.get("aliases", [])))
        if not (items := list[JsonValue](named)):
            raise ProblemError("not_found", f"Task {task} has no finding {finding[:80]!r}.", "See list_findings.")
        return Listing(items=items)

    def read_task_file(self, task: TaskId, path: Line, offset: Offset = 0) -> Excerpt:
        """A text file of a task's folder, such as run_summary.json, a report, a harness or a rewritten patch."""
        content = self.plane.client.read_file(task, path, offset, EXCERPT_BYTES + 1)
        if b"\0" in content:
            raise ProblemError("bad_file", "That file is not text.", "Fetch it from the task's folder or the API.")
        is_last = len(content) <= EXCERPT_BYTES
        text, whole_characters = codecs.utf_8_decode(content[:EXCERPT_BYTES], "replace", is_last)
        return Excerpt(text=text, next_offset=None if is_last else offset + whole_characters)

    def read_task_log(self, task: TaskId, stage: Line, offset: Offset = 0) -> Excerpt:
        """The log of one stage, named by a key such as `analysis-1-0`. See `failed_stages`."""
        chunk = self.plane.client.log(task, stage, offset)
        return Excerpt(text=chunk.text, next_offset=chunk.next_offset if chunk.text else None)

    def _findings_of(self, task: str) -> list[dict[str, Any]]:
        job = self.plane.client.get(task)
        if job.children:
            raise ProblemError("conflict", f"{job.job_id} is a batch.", "Ask for one of its children.")
        findings: Any = (job.result or {}).get("findings", [])
        if not findings and job.status != "success":
            raise ProblemError("conflict", f"The task has no findings so far, but its status is {job.status}.")
        return list(findings)
