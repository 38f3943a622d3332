"""Tools for kernel fixes. Their docstrings are what a host's model reads."""

import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated, Any

import anyio
from mcp.server.mcpserver import Context
from pydantic import Field

from control_plane.executors.local.sandbox import CERTIFICATE_VARIABLES, PROXY_VARIABLES, base_environment
from control_plane.mcp.plane import USUAL_WAIT, Plane, TaskId, Wait
from control_plane.mcp.reports import TaskReport
from stage_runner.contracts.base import Line, Name, ProblemError
from stage_runner.contracts.cve import CVE_URL_VARIABLE, PATCH_URL_VARIABLE, CveAnswer, CveLookup
from stage_runner.contracts.livepatch_spec import Builder, Commit, Fix, GuestCheck, Text
from stage_runner.contracts.task import TaskSpec

LOOKUP_SECONDS = 120
# The first fix for a Debian release also downloads and unpacks it.
TASK_SECONDS = 3600

Kernel = Annotated[
    Line, Field(description="A Debian release as `uname -r` prints it, or the absolute path of a built source tree.")
]
Patch = Annotated[Text | None, Field(description="A unified diff. Give exactly one of patch, cve and commit.")]
Check = Annotated[
    GuestCheck | None, Field(description="A script or C program that exits with 0 only on a fixed kernel.")
]


@dataclass(frozen=True)
class KernelTools:
    plane: Plane

    def fetch_cve(
        self,
        cve: Annotated[Line, Field(description="Such as CVE-2024-26581.")],
        kernel: Annotated[Line | None, Field(description="A release or series, such as 6.1. None: mainline.")] = None,
    ) -> CveLookup:
        """A Linux kernel CVE's description, its fix commit in each stable series, and the patch for one kernel."""
        # In a process of its own, as a `fetch` stage would be: it holds no token and no key.
        settings = self.plane.settings()
        passed = {name: os.environ.get(name) for name in (*PROXY_VARIABLES, *CERTIFICATE_VARIABLES)}
        passed |= {CVE_URL_VARIABLE: settings.cve_url, PATCH_URL_VARIABLE: settings.patch_url}
        environment = base_environment(settings) | {name: value for name, value in passed.items() if value}
        command = [sys.executable, "-m", "stage_runner.cve", cve, *([kernel] if kernel else [])]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, timeout=LOOKUP_SECONDS, check=True)
        answer = CveAnswer.model_validate_json(done.stdout)
        if answer.error:
            raise ProblemError(**answer.error.model_dump())
        assert answer.found
        return answer.found

    async def run_kpatch_build(
        self,
        kernel: Kernel,
        context: Context[Any, Any],
        patch: Patch = None,
        cve: Line | None = None,
        commit: Commit | None = None,
        builder: Annotated[Builder, Field(description="kpatch-build where it can be used, or Harrow's own.")] = "auto",
        max_retries: Annotated[
            int, Field(ge=0, le=5, description="How often Harrow's own model may rewrite a patch that fails.")
        ] = 0,
        wait_seconds: Wait = USUAL_WAIT,
    ) -> TaskReport:
        """Build a live-patch module from a fix. It is not loaded anywhere: pass the job_id to verify_patch next.

        A patch whose `outcome` is `built` has a `module`. Otherwise its `problem` names the cause, and its attempts
        have the `log`. Rewrite the patch with the same meaning, and call this again.
        """
        fixes = [Fix(patch=patch, cve=cve, commit=commit)]
        job = {"kernel": kernel, "fixes": fixes, "builder": builder, "max_retries": max_retries, "verify": False}
        return await self._run(job, wait_seconds, context)

    async def verify_patch(
        self,
        context: Context[Any, Any],
        build_task: Annotated[TaskId | None, Field(description="The job_id that run_kpatch_build gave.")] = None,
        kernel: Kernel | None = None,
        patch: Patch = None,
        cve: Line | None = None,
        commit: Commit | None = None,
        check: Check = None,
        guest_modules: Annotated[list[Name] | None, Field(description="Other modules that the check needs.")] = None,
        wait_seconds: Wait = USUAL_WAIT,
    ) -> TaskReport:
        """Boot the kernel in a throwaway VM, load the live patch, check it, revert it and look for an oops.

        Give `build_task`, or a `kernel` and a fix to build first. The patch's `success` means that all steps passed.
        """
        job: dict[str, Any] = {"check": check, "guest_modules": guest_modules or [], "max_retries": 0}
        if bool(build_task) == bool(kernel) or (build_task and (patch or cve or commit)):
            raise ProblemError("bad_option", "Give either `build_task`, or `kernel` with a fix.")
        if build_task:
            built = await anyio.to_thread.run_sync(self.plane.client.get, build_task)
            if built.kind != "livepatch" or built.spec is None:
                raise ProblemError("bad_option", f"Task {built.job_id} is a {built.kind} task, which builds no module.")
            job |= {"kernel": built.spec.kernel, "built_by": built.job_id}
        else:
            job |= {"kernel": kernel, "fixes": [Fix(patch=patch, cve=cve, commit=commit)]}
        return await self._run(job, wait_seconds, context)

    async def _run(self, job: dict[str, Any], seconds: float, context: Context[Any, Any]) -> TaskReport:
        fixed = {"kind": "livepatch", "code_url": job["kernel"], "total_time_budget": TASK_SECONDS}
        started = await anyio.to_thread.run_sync(self.plane.submit, [TaskSpec.model_validate(job | fixed)])
        return await self.plane.follow(started, seconds, context)
