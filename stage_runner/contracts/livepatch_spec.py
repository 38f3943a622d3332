"""What a user asks of a `livepatch` task."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from stage_runner.contracts.base import Line, Model, Name

MAX_FIXES = 500
MAX_PATCH_CHARACTERS = 1 << 20
MAX_RETRIES = 5

# As `uname -r` prints it, with the package's version after `=` where that matters.
DEBIAN_RELEASE = re.compile(r"(?P<release>\d+\.\d+\.\d+[a-z0-9.+-]*-amd64)(?:=(?P<version>\d[A-Za-z0-9.+~-]*))?")

Builder = Literal["auto", "own", "kpatch"]
Text = Annotated[str, StringConstraints(min_length=1, max_length=MAX_PATCH_CHARACTERS, pattern=r"^[^\x00]+$")]
Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{7,40}$")]


class GuestCheck(Model):
    """Runs as root in the virtual machine, and exits with 0 when the kernel behaves as a fixed one should."""

    text: Text
    language: Literal["sh", "c"] = "sh"


class Fix(Model):
    """Exactly one of `patch`, `cve` and `commit`."""

    id: Line | None = None  # what the result calls it
    patch: Text | None = None  # a unified diff, or a series as `git format-patch --stdout` writes it
    cve: Line | None = None
    commit: Commit | None = None  # downloaded from HARROW_PATCH_URL
    check: GuestCheck | None = None  # in place of the task's

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if [self.patch, self.cve, self.commit].count(None) != 2:
            raise ValueError("a fix is exactly one of `patch`, `cve` and `commit`")
        return self


class LivepatchSpec(Model):
    kernel: Line | None = None  # a Debian release, or the absolute path of a source tree
    # With a source tree: absolute paths, for what does not lie where a build in that tree would have left it.
    kernel_build: Line | None = None  # has .config, Module.symvers and include/generated
    kernel_image: Line | None = None
    kernel_modules: Line | None = None
    vmlinux: Line | None = None  # with debug information; only kpatch-build needs it
    kernel_links: list[Line] = Field(default=[], max_length=16)  # folders to which the build output has links

    fixes: list[Fix] = Field(default=[], max_length=MAX_FIXES)
    built_by: Name | None = None  # in place of `fixes`: verify the modules of that task
    builder: Builder = "auto"
    verify: bool = True
    check: GuestCheck | None = None
    guest_modules: list[Name] = Field(default=[], max_length=64)  # that a check needs, besides those patched
    max_retries: int = Field(default=MAX_RETRIES, ge=0, le=MAX_RETRIES)
    max_objects: int = Field(default=200, ge=1, le=100_000)  # that one fix may make us compile

    @model_validator(mode="before")
    @classmethod
    def _kernel_is_the_code(cls, given: Any) -> Any:
        return {"code_url": given["kernel"], **given} if isinstance(given, dict) and given.get("kernel") else given

    @property
    def is_debian_kernel(self) -> bool:
        return DEBIAN_RELEASE.fullmatch(self.kernel or "") is not None

    @property
    def kernel_paths(self) -> list[str]:
        """What `execute` stages see read-only, under the same names."""
        tree = None if self.is_debian_kernel else self.kernel
        named = [tree, self.kernel_build, self.kernel_image, self.kernel_modules, self.vmlinux, *self.kernel_links]
        return [path for path in named if path]
