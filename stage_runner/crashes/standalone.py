"""A reproducer that needs nothing of Harrow. It is offered only once it has been compiled and seen to crash."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from stage_runner.contracts.crashes import Reproducer, Reproduction, Trace
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import Language
from stage_runner.crashes.case import Bench, Case
from stage_runner.crashes.commands import shell_commands
from stage_runner.crashes.generated import traced_run
from stage_runner.crashes.rebuild import workspace
from stage_runner.crashes.rendering import render
from stage_runner.crashes.replay import FILLING_LIMIT_MB, REFUSING, Replayer
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import write_atomically
from stage_runner.synthesis.rendering import SUFFIXES
from stage_runner.synthesis.reproducer import render_reproducer
from stage_runner.toolchain.flavours import Flavour
from stage_runner.toolchain.linking import link_harness


def verified_reproducer(case: Case, reproduction: Reproduction, replayer: Replayer) -> Reproducer | None:
    bench, crash, harness = case.bench, case.crash, case.harness
    binary = workspace(bench.folder) / "bin" / "reproducers" / crash.id
    for source, language, needs_harness in _candidates(case, replayer):
        file = f"reproducer{SUFFIXES[language]}"
        write_atomically(crash.root / file, source.encode())
        reproducer = Reproducer(file=file, commands=[], needs_harness=needs_harness)
        if link_reproducer(bench, crash, reproducer, harness, binary, reproduction.flavour, workspace(bench.folder)):
            standalone = replace(replayer, binary=binary, asan_options=asan_options(replayer.expected))
            if standalone.resembles(standalone.run_program()):
                reproducer.commands = shell_commands(case, reproducer, reproduction.flavour, standalone.asan_options)
                return reproducer
        (crash.root / file).unlink()
    return None


def link_reproducer(
    bench: Bench,
    crash: CrashFolder,
    reproducer: Reproducer,
    harness: Harness,
    binary: Path,
    flavour: Flavour,
    clean: Path | None,
) -> bool:
    saved = bench.saved_in(crash.harness_files, harness)
    extra = [saved.source, *saved.flags] if reproducer.needs_harness else []
    program, seconds = crash.root / reproducer.file, bench.seconds_left
    return link_harness(
        bench.folder,
        bench.build,
        program,
        binary,
        flavour,
        extra=extra,
        libfuzzer=False,
        workspace=clean,
        seconds=seconds,
    ).ok


def asan_options(trace: Trace) -> dict[str, str | int]:
    """What ASan needs in order to report this crash where there is no libFuzzer."""
    if trace.family != "out-of-memory":
        return {"handle_abort": 1} if trace.family == "abort" else {}
    return REFUSING if trace.size else {"hard_rss_limit_mb": FILLING_LIMIT_MB}


def _candidates(case: Case, replayer: Replayer) -> Iterator[tuple[str, Language, bool]]:
    data = case.crash.minimised.read_bytes()
    if case.is_generated and (calls := traced_run(replayer, data)[1]).calls:
        program = render_reproducer(case.bench.knowledge, calls)
        yield program.text, program.language, False
    yield render("feed_input.c.jinja", data=data, harness=case.harness.name), "c", True
