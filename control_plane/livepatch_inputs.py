"""Submitting a `livepatch` task. Its kernel is too large to copy, so stages see it where it lies, read-only."""

import os
from collections.abc import Callable
from pathlib import Path

from control_plane import untrusted
from control_plane.output import OutputFolder
from control_plane.settings import Settings
from control_plane.store import tasks
from control_plane.store.database import Store
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.livepatch import FixList, LivepatchFolder, LivepatchResult
from stage_runner.contracts.task import TaskSpec

KERNEL_FIELDS = {"kernel", "kernel_build", "kernel_image", "kernel_modules", "kernel_links", "vmlinux", "image"}
MAX_EARLIER_FILES = 20_000
MAX_EARLIER_BYTES = 1 << 30
# Each fix has several stages, and each stage two copies of the spec. Longer lists are kept in a file instead.
MAX_CHARACTERS_IN_SPEC = 64_000


def complete(spec: TaskSpec, store: Store, settings: Settings) -> TaskSpec:
    """A distribution's headers reach their build tools through links, and the sandbox has to show those too."""
    if not spec.kernel_build or spec.kernel_links or settings.executor != "local":
        return spec
    build = os.path.realpath(spec.kernel_build)
    aims = (os.path.realpath(Path(build, name)) for name in ("scripts", "tools"))
    links = [aim for aim in aims if os.path.lexists(aim) and not Path(aim).is_relative_to(build)]
    return spec.model_copy(update={"kernel_links": links})


def settle(spec: TaskSpec, store: Store, settings: Settings) -> tuple[TaskSpec, Callable[[TaskFolder], None]]:
    """The spec as it is stored, and what places the task's inputs."""
    if bool(spec.fixes) == bool(spec.built_by):
        raise ProblemError("bad_fix", "A livepatch task takes either `fixes` or `built_by`.")
    spec = spec.model_copy(update={"kernel": spec.kernel or spec.code_url})
    earlier = None
    if spec.built_by:
        spec, earlier = _following(spec, store, OutputFolder(settings.output))
    _check_paths(spec, settings)
    listed = FixList(fixes=spec.fixes)
    if len(listed.model_dump_json()) > MAX_CHARACTERS_IN_SPEC:
        spec.fixes = []

    def place(folder: TaskFolder) -> None:
        if earlier:
            _place_modules(earlier, folder)
        elif not spec.fixes:
            untrusted.write_document(folder.root, LivepatchFolder(Path()).fix_list, listed)

    return spec.model_copy(update={"code_url": spec.kernel, "repository": spec.repository or spec.kernel}), place


def _following(spec: TaskSpec, store: Store, output: OutputFolder) -> tuple[TaskSpec, TaskFolder]:
    with store.read() as connection:
        row = tasks.find(connection, spec.built_by or "")
    built = LivepatchResult.model_validate(row.result).patches if row.kind == "livepatch" and row.result else []
    if row.status != "success" or not any(patch.build for patch in built):
        raise ProblemError("conflict", f"Task {row.id} has not ended with a live-patch module.")
    kernel = TaskSpec.model_validate(row.spec).model_dump(include=KERNEL_FIELDS)
    return spec.model_copy(update=kernel | {"built_by": row.id, "verify": True}), output.task(row.folder)


def _place_modules(earlier: TaskFolder, folder: TaskFolder) -> None:
    fixes = LivepatchFolder(Path()).fixes
    limits = {"max_files": MAX_EARLIER_FILES, "max_bytes": MAX_EARLIER_BYTES}
    if not untrusted.copy_files(earlier.root, fixes, folder.earlier / fixes, **limits):
        raise ProblemError("conflict", "That task's files are gone.", "Build the module again.")
    summary = Path(earlier.run_summary.name)
    untrusted.write_document(folder.earlier, summary, untrusted.read_document(earlier.root, summary, LivepatchResult))


def _check_paths(spec: TaskSpec, settings: Settings) -> None:
    if spec.is_debian_kernel and (spec.kernel_build or spec.kernel_image or spec.kernel_modules):
        raise ProblemError("bad_kernel", "A Debian release brings its own build output, image and modules.")
    for named in spec.kernel_paths:
        path = Path(named)
        if not path.is_absolute() or ".." in path.parts:
            remedy = "Give a release as `uname -r` prints it, such as 6.1.0-50-cloud-amd64."
            raise ProblemError("bad_kernel", f"{named} is neither a Debian amd64 release nor an absolute path.", remedy)
        if settings.executor == "kubernetes":
            if not spec.image:
                raise ProblemError(
                    "bad_kernel", "Pods cannot see the server's files.", "Name an `image` that has them."
                )
        elif not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
            raise ProblemError("bad_kernel", f"{path} does not exist.")
        elif private := settings.private_folder_in(path):
            message = f"{path} would show {private} to the kernel's build."
            raise ProblemError("bad_kernel", message, "Keep the kernel in a folder of its own.")
