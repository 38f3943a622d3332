"""From a patch to a module, with whichever builder suits."""

import hashlib
import re
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.livepatch import BuiltModule, LivepatchFolder
from stage_runner.contracts.task import TaskSpec
from stage_runner.documents import write_atomically
from stage_runner.livepatch import kpatch
from stage_runner.livepatch.assessment import assess
from stage_runner.livepatch.builder import Builder, Job, Product
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.kernel.index import Index
from stage_runner.livepatch.linking.module import link
from stage_runner.livepatch.patches import diffs
from stage_runner.livepatch.patches.reach import Reach
from stage_runner.livepatch.programs import Programs

OLDEST = (5, 8)  # before it, relocations for vmlinux were applied too late for the tables that a patch carries
UNSUPPORTED_OPTIONS = ["CONFIG_CC_IS_CLANG"]
# What stands in the way of any live patch. kpatch-build would find most of it after compiling the whole kernel
# twice, and a changed layout not at all.
FOR_ANY_BUILDER = {"not_in_config", "no_change", "init_code", "changed_layout", "changed_data", "not_hookable"}


def build(spec: TaskSpec, folder: TaskFolder, name: str, patch: str, programs: Programs) -> BuiltModule:
    kernel = Kernel.of(spec, folder)
    reach, builder = Reach(Index(kernel)), choose_builder(spec, kernel)
    sources = reach.apply(diffs.parse(patch))
    # Two fixes can be loaded together only under two names, and the kernel takes 55 characters.
    changed = "".join(sources.text(path) for path in sorted(sources.changed)).encode(errors="surrogateescape")
    module = f"livepatch_{re.sub(r'[^a-z0-9]+', '_', name.lower())[:30].strip('_')}_{_digest(changed)[:8]}"
    with tempfile.TemporaryDirectory() as scratch:
        units = reach.units(sources)
        job = Job(module, reach.index, sources, units, spec.max_objects, Path(scratch), folder.work, programs)
        product = BUILDERS[builder](job)
    files = LivepatchFolder(folder.root)
    path = files.fixes / name / f"{module}.ko"
    write_atomically(path, product.module)
    return BuiltModule(
        path=files.relative(path),
        name=module,
        sha256=_digest(product.module),
        builder=builder,
        functions=product.functions,
        new_functions=product.new_functions,
        removable=product.removable,
        notes=product.notes,
    )


def choose_builder(spec: TaskSpec, kernel: Kernel) -> Literal["own", "kpatch"]:
    hindrances = [f"has {option}" for option in UNSUPPORTED_OPTIONS if option in kernel.config]
    hindrances += [f"is older than {OLDEST[0]}.{OLDEST[1]}"] * (kernel.version < OLDEST)
    if spec.builder == "kpatch" or (spec.builder == "auto" and hindrances and shutil.which(kpatch.PROGRAM)):
        return "kpatch"
    if hindrances:
        message = f"Harrow's own builder cannot patch this kernel, which {hindrances[0]}."
        raise ProblemError("unsupported_kernel", message, "Install kpatch-build.")
    return "own"


def _own(job: Job) -> Product:
    return link(job, assess(job))


def _kpatch(job: Job) -> Product:
    try:
        if "CONFIG_CC_IS_CLANG" not in job.index.kernel.config:
            assess(job)
    except ProblemError as failure:
        if failure.problem.code in FOR_ANY_BUILDER:
            raise
    return kpatch.build(job)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


BUILDERS: dict[str, Builder] = {"own": _own, "kpatch": _kpatch}
