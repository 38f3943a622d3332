"""What a client of the API may make the server read, reach or run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import HttpUrl

from control_plane.api.errors import FieldError
from control_plane.api.settings import ApiSettings
from control_plane.kinds import KINDS
from control_plane.output import UPLOAD
from control_plane.service.sources import local_path
from control_plane.settings import Settings
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.source import GitAddress
from stage_runner.contracts.task import TaskSpec


def admit_job(spec: TaskSpec, field: str, settings: Settings, rules: ApiSettings) -> None:
    if spec.kind == "livepatch":
        with _blaming(f"{field}.kernel"):
            _admit_kernel(spec, rules)
    elif spec.kind != "ask":  # it names a task, which is looked up and never opened as a path
        with _blaming(f"{field}.code_url"):
            _admit_source(spec.code_url, rules)
    for name, file in KINDS[spec.kind].input_files.items():
        if (named := getattr(spec, name)) and file.is_a_path(named):
            with _blaming(f"{field}.{name}"):
                _admit_path(local_path(named) or Path(named), rules)
    if spec.dependency_prefix:
        with _blaming(f"{field}.dependency_prefix"):
            if settings.executor == "kubernetes":
                remedy = "Name an `image` that holds the dependencies."
                raise ProblemError("bad_prefix", "Pods cannot see a folder of the server.", remedy)
            _admit_in_place(spec.dependency_prefix, rules)
    if spec.image:
        with _blaming(f"{field}.image"):
            _admit_image(spec.image, settings, rules)


def admit_webhook(url: HttpUrl, rules: ApiSettings) -> None:
    host, port = (url.host or "").strip("[]"), url.port or 0
    with _blaming("webhook_url"):
        GitAddress(origin_of(url), url.scheme, host, port, "").require_public(rules.allowed_hosts)


def origin_of(url: HttpUrl) -> str:
    """The part of a webhook's URL that is no secret."""
    return str(HttpUrl.build(scheme=url.scheme, host=url.host or "", port=url.port)).rstrip("/")


def _admit_source(code_url: str, rules: ApiSettings) -> None:
    if UPLOAD.fullmatch(code_url):
        return
    if path := local_path(code_url):
        _admit_path(path, rules)
    elif address := GitAddress.parse(code_url):
        address.require_public(rules.allowed_hosts)


def _admit_kernel(spec: TaskSpec, rules: ApiSettings) -> None:
    """With an image, the paths are the image's own. With `built_by`, the kernel is that of the earlier task."""
    if not spec.image and not spec.built_by:
        for path in spec.model_copy(update={"kernel": spec.kernel or spec.code_url}).kernel_paths:
            if path.startswith("/"):  # any other is refused at submission
                _admit_in_place(path, rules)


def _admit_path(real_path: Path, rules: ApiSettings) -> None:
    if not _is_allowed(real_path, rules):
        raise ProblemError(
            "bad_source",
            "This is neither an https or ssh git URL, nor an upload, nor a path that the server may read.",
            "Upload it, as `harrow fuzz --server` does. The operator can allow a folder with HARROW_ALLOWED_PATHS.",
        )


def _admit_in_place(path: str, rules: ApiSettings) -> None:
    """What stages see where it lies, and so cannot be uploaded."""
    if not _is_allowed(Path(os.path.realpath(path)), rules):
        remedy = "It has to be on the server, in a folder that the operator lists in HARROW_ALLOWED_PATHS."
        raise ProblemError("bad_source", "This is not a path that the server may read.", remedy)


def _is_allowed(real_path: Path, rules: ApiSettings) -> bool:
    """The same answer whether or not the path exists."""
    return any(real_path.is_relative_to(allowed.resolve()) for allowed in rules.allowed_paths)


def _admit_image(image: str, settings: Settings, rules: ApiSettings) -> None:
    if settings.executor != "kubernetes":
        raise ProblemError("bad_image", "This server runs stages without containers.", "Leave out `image`.")
    if not any(image == each or (each.endswith("*") and image.startswith(each[:-1])) for each in rules.allowed_images):
        raise ProblemError(
            "bad_image", "This image is not allowed.", "The operator lists them in HARROW_ALLOWED_IMAGES."
        )


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except ProblemError as failure:
        raise FieldError(field, failure.problem) from None
