"""`fetch-kernel`: have a Debian release in the kernel cache."""

from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.livepatch import DOWNLOAD_MARK, KernelReady, LivepatchFolder, download_mark
from stage_runner.contracts.stage import StageProgress
from stage_runner.livepatch.kernel import debian
from stage_runner.livepatch.kernel.cache import make_once
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.programs import Programs


def run(context: StageContext, params: NoParams) -> KernelReady:
    name = context.request.spec.kernel
    assert name
    root = LivepatchFolder(context.folder.root).kernel_cache / name
    if not root.exists():
        context.report(StageProgress(message=f"downloading and unpacking {name}, once"))
    programs = Programs.within(context.seconds_left, context.request.cores)

    def download(folder: Path) -> None:
        debian.fetch(name, folder, programs)
        (folder / DOWNLOAD_MARK).write_bytes(download_mark(folder))

    make_once(root, download)
    kernel = Kernel.in_cache(root)
    return KernelReady(indexed=kernel.facts if kernel.index.exists() else None)
