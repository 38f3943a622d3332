"""`patch-verify`: prove one module in a virtual machine."""

import hashlib

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import LivepatchFolder, PatchVerifyParams, Verification
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import write_atomically
from stage_runner.livepatch.fixes import given_fixes
from stage_runner.livepatch.guest.verification import Trial
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.programs import Programs


def run(context: StageContext, params: PatchVerifyParams) -> Verification:
    spec, files = context.request.spec, LivepatchFolder(context.folder.root)
    context.report(StageProgress(message=params.name))
    module = (files.root / params.build.path).read_bytes()
    if hashlib.sha256(module).hexdigest() != params.build.sha256:
        raise ProblemError("module_changed", f"{params.build.path} is no longer what was built.", "Build it again.")
    fixes = given_fixes(context)
    check = (fixes[params.index].check if fixes else None) or spec.check
    programs = Programs.within(context.seconds_left)
    trial = Trial(Kernel.of(spec, context.folder), params.build, module, check, spec.guest_modules, programs)
    verification, console = trial.run()
    write_atomically(files.console(params.name), console.encode())
    verification.console = files.relative(files.console(params.name))
    return verification
