"""`harrow livepatch`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect


def _path(name: str, metavar: str, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description, exists=True, resolve_path=True)


def livepatch(
    fixes: Annotated[
        list[str], typer.Argument(metavar="FIX...", help="A patch file, a CVE id, a commit, or a file that lists them.")
    ],
    kernel: Annotated[
        str, typer.Option(metavar="RELEASE", help="A Debian release, as `uname -r` prints it, or a source tree.")
    ],
    check: Annotated[
        Path | None, _path("--check", "FILE", "A shell script or C program that exits with 0 on a fixed kernel.")
    ] = None,
    load: Annotated[list[str] | None, typer.Option(metavar="MODULE", help="A module that the check needs.")] = None,
    git_tree: Annotated[
        Path | None, _path("--git-tree", "DIR", "Where commits are looked up. [default: they are downloaded]")
    ] = None,
    kernel_build: Annotated[Path | None, _path("--kernel-build", "DIR", "A source tree's build output.")] = None,
    kernel_image: Annotated[Path | None, _path("--kernel-image", "FILE", "Its vmlinuz.")] = None,
    kernel_modules: Annotated[Path | None, _path("--kernel-modules", "DIR", "Its modules.")] = None,
    vmlinux: Annotated[Path | None, _path("--vmlinux", "FILE", "With debug information, for kpatch-build.")] = None,
    builder: Annotated[
        Literal["auto", "own", "kpatch"], typer.Option(help="auto is Harrow's own wherever it supports the kernel.")
    ] = "auto",
    no_verify: Annotated[bool, typer.Option("--no-verify", help="Stop once the module is built.")] = False,
    retries: Annotated[int, typer.Option(min=0, max=5, metavar="N", help="How often a model may rewrite a fix.")] = 5,
    max_objects: Annotated[
        int, typer.Option(min=1, metavar="N", help="Refuse a fix to a header that more objects include.")
    ] = 200,
    time: Annotated[float, options.duration("--time", "The task's wall clock, such as 1h30m. [default: no limit]")] = 0,
    model: options.Model = None,
    temperature: options.Temperature = None,
    prompt: options.Prompt = None,
    token_limit: options.TokenLimit = None,
    image: options.Image = None,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Turn kernel fixes into live patches, and prove them in a virtual machine."""
    from control_plane.cli.fixes import kernel_named, read_check, read_fixes
    from control_plane.cli.following import follow_to_exit
    from stage_runner.contracts.task import TaskSpec

    kernel = kernel if image else kernel_named(kernel)
    if git_tree is None and Path(kernel).is_absolute() and Path(kernel, ".git").exists():
        git_tree = Path(kernel)
    spec = TaskSpec(
        kind="livepatch",
        code_url=kernel,
        kernel=kernel,
        kernel_build=str(kernel_build) if kernel_build else None,
        kernel_image=str(kernel_image) if kernel_image else None,
        kernel_modules=str(kernel_modules) if kernel_modules else None,
        vmlinux=str(vmlinux) if vmlinux else None,
        fixes=read_fixes(fixes, git_tree=git_tree),
        builder=builder,
        verify=not no_verify,
        check=read_check(check) if check else None,
        guest_modules=load or [],
        max_retries=retries,
        max_objects=max_objects,
        total_time_budget=time,
        model=model,
        temperature=temperature,
        prompt=prompt,
        token_limit=token_limit,
        image=image,
    )
    with connect(server, no_sandbox=no_sandbox, detach=detach) as client:
        follow_to_exit(client, client.submit([spec]), detach=detach, json=json)
