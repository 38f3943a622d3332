"""Builds the library from clean source in a workspace of its own, and each suspect's harness against it."""

import os
import shutil
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.crashes import Reproduction, Trace, Triage
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.crashes import hangs
from stage_runner.crashes.case import Bench, Case
from stage_runner.crashes.evidence import label_of, stack_evidence
from stage_runner.crashes.findings import record_finding
from stage_runner.crashes.intake import crash_folder
from stage_runner.crashes.replay import Replayer
from stage_runner.crashes.signature import signature_of
from stage_runner.crashes.store import CrashFolder
from stage_runner.crashes.triage import store_judgement
from stage_runner.documents import load, save, write_atomically
from stage_runner.toolchain.archives import library_archive
from stage_runner.toolchain.flavours import Flavour
from stage_runner.toolchain.linking import link_harness
from stage_runner.toolchain.llvm import find_llvm


def workspace(folder: TaskFolder) -> Path:
    return folder.work / "clean"


def chosen_case(bench: Bench, crash: CrashFolder) -> Case:
    name = load(crash.triage, Triage).best.sample
    return Case(bench, crash, next(sample for sample in crash.samples() if sample.name == name))


def build_clean_library(bench: Bench, flavour: Flavour) -> float:
    """Gives the CPU seconds that it took."""
    before, cores = sum(os.times()[2:4]), bench.context.request.cores
    clean = workspace(bench.folder)
    library_archive(bench.folder, bench.build, flavour, workspace=clean, cores=cores, seconds=bench.seconds_left)
    return sum(os.times()[2:4]) - before


def prepare(case: Case) -> str | None:
    """Builds the harness and writes repro_context.json. Gives the crash to replay, unless it is a known bug."""
    flavour: Flavour = "repro"
    problem = ""
    try:
        flavour, trace = _clean_trace(case)
        if trace and (case := _refiled(case, trace)).crash.is_settled():
            return None
    except ProblemError as failure:
        problem = failure.problem.message
    crash = case.crash
    write_atomically(crash.input, case.data)
    shutil.rmtree(crash.harness_files, ignore_errors=True)
    if case.kept_harness.source != case.harness.source:
        shutil.copytree(case.binary.with_name("harness"), crash.harness_files)
    reproduction = Reproduction(
        sample=case.sample.name,
        harness=case.harness,
        commit=case.bench.commit,
        compiler=f"clang {find_llvm().version}",
        flavour=flavour,
        problem=problem,
        original_bytes=len(case.data),
    )
    save(crash.reproduction, reproduction)
    return crash.id


def _clean_trace(case: Case) -> tuple[Flavour, Trace | None]:
    """What rests on the layout of the stack may show only under the optimiser that the fuzzer's build had."""
    bench, expected = case.bench, case.sample.trace
    data = case.crash.reduced(case.sample.name).read_bytes()
    flavours: list[Flavour] = ["repro", "fuzz"] if case.judgement.reproduced else ["repro"]
    for flavour in flavours:
        replayer = Replayer(bench.sources, clean_binary(case, flavour), expected, bench.deadline)
        replay = replayer.run(data, cpu_limit=hangs.BRIEF_SECONDS if expected.family == "timeout" else None)
        if (trace := replay.trace) and trace.family == expected.family:
            return flavour, hangs.stuck_trace(replayer, data, trace) if trace.family == "timeout" else trace
    return flavour, None


def _refiled(case: Case, trace: Trace) -> Case:
    """A finding's id comes from the clean build, whose frames no optimiser has merged or moved."""
    bench, sample = case.bench, case.sample
    signature = signature_of(trace, bench.sources)
    if signature == sample.signature or not (trace.stack and case.judgement.reproduced):
        return case
    crash = crash_folder(bench.folder, signature)
    moved = Case(bench, crash, sample.model_copy(update={"signature": signature, "trace": trace}))
    shutil.copytree(case.crash.sample(sample.name), crash.sample(sample.name), dirs_exist_ok=True)
    save(crash.sample(sample.name) / "sample.json", moved.sample)
    judgement = case.judgement
    experiments = [each for each in judgement.evidence if each.source == "experiment"]
    judgement.evidence = [*stack_evidence(trace, bench), *experiments]
    # Signs of misuse are for `crash-analysis` to act on; doubts that the exact frames dispel are gone.
    judgement.label = "upstream_bug" if label_of(judgement.evidence) == "upstream_bug" else "inconclusive"
    store_judgement(moved, None if crash.is_settled() else judgement)
    record_finding(bench, case.crash, "unknown", "The clean build places it more exactly.", duplicate_of=crash.id)
    return moved if crash.is_settled() else chosen_case(bench, crash)


def clean_binary(case: Case, flavour: Flavour) -> Path:
    """Built on first use; crashes of one harness share it."""
    bench, clean = case.bench, workspace(case.bench.folder)
    binary = clean / "bin" / flavour / case.sample.revision / case.harness.name
    if not binary.exists():
        build_clean_library(bench, flavour)
        link(bench, case.kept_harness, binary, flavour, clean)
    return binary


def link(bench: Bench, harness: Harness, binary: Path, flavour: Flavour, clean: Path | None) -> None:
    linked = link_harness(
        bench.folder, bench.build, harness, binary, flavour, workspace=clean, seconds=bench.seconds_left
    )
    if not linked.ok:
        message = f"The harness {harness.name} does not build against this source:\n{linked.log[-1500:]}"
        raise ProblemError("harness_build_failed", message, "Fuzz this source afresh, if its API has changed.")
