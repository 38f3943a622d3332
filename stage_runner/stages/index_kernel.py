"""`index-kernel`: list a kernel's objects, includes and symbols. No fix is involved, so tasks can share the result."""

from stage_runner.context import StageContext
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.livepatch import KernelFacts
from stage_runner.livepatch.kernel.cache import make_once
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.kernel.index import write_index
from stage_runner.livepatch.programs import Programs


def run(context: StageContext, params: NoParams) -> KernelFacts:
    kernel = Kernel.of(context.request.spec, context.folder)
    kernel.check()
    programs = Programs.within(context.seconds_left, context.request.cores)
    make_once(kernel.index, lambda folder: write_index(kernel, folder, programs))
    return kernel.facts
