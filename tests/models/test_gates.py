"""The `consult` and `ask` stages by turns, with real builds and a scripted model."""

import shutil

import pytest

from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.contracts.proposals import LEDGER, Ledger
from stage_runner.coverage.measurement import Measurement
from stage_runner.crashes.case import Bench
from stage_runner.documents import load
from stage_runner.proposals.vetting import Vetting, tidied
from stage_runner.seeds.corpus import input_name, input_names
from tests.support import parcel
from tests.support.consulting import consult, reaching
from tests.support.model_server import KEY, ModelServer
from tests.support.tasks import LIBRARIES, Task

STAGES = ("plan", "synthesize", "build", "per-input-replay")


@pytest.fixture
def task(built_task):
    return built_task("parcel", *STAGES)


def matters(task, skill):
    return [matter for matter in load(task.folder.fuzz / LEDGER, Ledger).matters if matter.skill == skill]


def model_harnesses(task):
    return [each for each in load(task.folder.harness_index, HarnessIndex).ready if each.shape == "model"]


def covered(task):
    return Measurement(task.folder).totals().branches.covered


def test_a_harness_that_opens_a_blocked_branch_is_kept_after_a_repair(task):
    before = covered(task)
    with ModelServer(improve_harness=[parcel.BROKEN, "no"], repair_build=parcel.OPENING) as server:
        output = consult(task, "consult", server, rounds=2, cpu_seconds=1)
    assert "parcel_scramble(seal) != " in server.asked("improve_harness")[0].text
    assert "too few arguments to function call" in server.asked("repair_build")[0].text
    assert matters(task, "improve_harness")[0].status == "rejected"
    (repair,), (harness,) = matters(task, "repair_build"), model_harnesses(task)
    assert repair.status == "kept" and "opens the blocked branch" in repair.detail
    assert covered(task) == before + repair.branches_gained > before + 5
    assert output.improved and harness.source.startswith("fuzz/harnesses/")
    assert task.folder.binary(harness.name).exists()
    assert not [path for path in task.folder.root.rglob("*.json*") if KEY in path.read_text()]


def test_the_same_compile_error_twice_ends_the_repairs(task):
    with ModelServer(improve_harness=parcel.BROKEN, repair_build=parcel.BROKEN) as server:
        consult(task, "consult", server, rounds=6)
    assert len(server.asked("repair_build")) == 1
    assert not model_harnesses(task)


def test_ever_new_compile_errors_get_three_repairs(task):
    def another(_):
        return {"source": parcel.harness(f"parcel_open(data, size_{len(server.requests)});")}

    with ModelServer(improve_harness=another, repair_build=another) as server:
        consult(task, "consult", server, rounds=8)
    assert len(server.asked("repair_build")) == 3


def test_a_harness_that_leaks_is_sent_back_before_it_is_kept(task):
    leaking = parcel.OPENING | {"source": parcel.SEALING.replace("free(parcel);", "")}
    with ModelServer(improve_harness=[leaking, "no"], fix_harness=parcel.OPENING) as server:
        consult(task, "consult", server, rounds=2, cpu_seconds=5)
    (harness,) = model_harnesses(task)
    assert "leak" in server.asked("fix_harness")[0].last
    assert "free(parcel);" in (task.folder.root / harness.source).read_text()


def test_only_seeds_that_take_a_new_branch_are_kept(task):
    good, useless = parcel.sealed(b"abc"), parcel.sealed(b"abc")[:-1]
    answer = {"seeds": [*parcel.seeds(good, useless)["seeds"], {"encoding": "hex", "content": "not hex"}]}
    with ModelServer(write_seeds=answer) as server:
        consult(task, "consult", server, rounds=1)
    (matter,) = matters(task, "write_seeds")
    names = input_names(task.folder.corpus(matter.subject))
    assert input_name(good) in names and input_name(useless) not in names
    assert matter.branches_gained > 5


def test_a_plan_leads_to_a_harness_only_for_real_functions(task):
    targets = [{"function": name, "approach": "Seal it."} for name in ("parcel_imagined", "weigh", "parcel_open")]
    with ModelServer(plan=[{"targets": targets}, "no"], synthesize=parcel.OPENING) as server:
        consult(task, "consult", server, rounds=2, cpu_seconds=0)
    (asked,) = server.asked("synthesize")
    assert "Target: parcel_open" in asked.text and "the FNV-1a hash" in asked.text
    assert "parcel_imagined is not a public function" in matters(task, "plan")[0].detail
    assert [harness.name for harness in model_harnesses(task)] == ["model_parcel_open"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("parcel_open(data, size);", "takes no branch that the other harnesses have not"),
        ("if (size) parcel_rate(data[0] - 9);", "never reaches parcel_open"),
        ("if (size > 99999) parcel_open(data, size);", "runs none of the library's code"),
        ("parcel_open(data, size); return data[size];", "crashes by its own fault"),
    ],
)
def test_a_harness_that_runs_but_does_not_earn_its_place_leaves_nothing_behind(task, body, why):
    files = {path for path in task.folder.fuzz.rglob("*") if "coverage" not in path.parts}
    with ModelServer(improve_harness={"source": parcel.harness(body)}) as server:
        output = consult(task, "consult", server, rounds=1, cpu_seconds=0)
    assert why in matters(task, "improve_harness")[0].detail
    assert not output.improved and not task.folder.crashes.exists()
    assert {path for path in task.folder.fuzz.rglob("*") if "coverage" not in path.parts} == {
        *files,
        task.folder.fuzz / LEDGER,
    }


@pytest.mark.parametrize(
    ("before", "body", "why"),
    [
        ("int parcel_open(const unsigned char *d, size_t s) { return 0; }", "", "library's own parcel_open"),
        ("#define parcel_open(d, s) 0", "", "library's own parcel_open"),
        ("unsigned parcel_scramble(unsigned v) { return 0; }", "", "defines parcel_scramble"),
        ("#define J(a, b) a##b\nint J(parcel_, rate)(int i) { return 0; }", "", "defines parcel_rate"),
        ("unsigned parcel_scramble(unsigned);", "parcel_scramble(size);", "not part of the public API"),
        ('#include "parcel.c"', "", "not a public header"),
        ('#line 1 "work/tree/parcel.c"', "", "could fake the library"),
        ('const char *__asan_default_options(void) { return "halt_on_error=0"; }', "", "blind the sanitizers"),
        ("", 'system("true");', "calls system"),
        ("", "parcel_guessed(data);", "call to undeclared function 'parcel_guessed'"),
        ("/* #define parcel_open is only a comment */\nint helper(int i) { return i; }", "helper(1);", ""),
    ],
)
def test_a_harness_that_fakes_the_library_or_reaches_out_is_never_run(prepared_task, tmp_path, before, body, why):
    root = shutil.copytree(prepared_task("parcel", "analysis").folder.root, tmp_path / "task", symlinks=True)
    vetting, path = Vetting(Bench(Task(root).context())), root / "work" / "candidate.c"
    path.write_text(tidied(parcel.harness(f"{body}\nparcel_open(data, size);", before), "c", []))
    objection = (
        vetting.objection_to_text(path) or vetting.compile_errors(path, "c") or vetting.objection_to_object(path)
    )
    assert why in objection and bool(objection) == bool(why)


def test_language_and_linkage_are_set_in_code():
    source = "Here it is:\n```cpp\n" + parcel.harness("") + "```\nGood luck."
    as_cpp = tidied(source, "c++", ["PARCEL_FULL"])
    assert 'extern "C" int LLVMFuzzerTestOneInput' in as_cpp and "luck" not in as_cpp
    assert as_cpp.index("#define PARCEL_FULL") < as_cpp.index("#include <parcel.h>")
    assert tidied(as_cpp, "c++", ["PARCEL_FULL"]) == as_cpp
    assert "extern" not in tidied(as_cpp, "c", [])


def test_a_repositorys_broken_harness_is_repaired_as_a_copy(new_task):
    files = {path.name: path.read_text() for path in (LIBRARIES / "parcel").iterdir()}
    task = new_task(files | {"fuzz/old_fuzzer.c": "#include <stdint.h>\n" + parcel.BROKEN["source"]})
    for stage in ("analysis", "plan", "synthesize", "build"):
        task.run(stage)
    with ModelServer(repair_build=parcel.OPENING) as server:
        consult(task, "consult", server, rounds=1, cpu_seconds=0)
    assert "parcel_open(parcel);" in server.asked("repair_build")[0].text
    assert [harness.name for harness in model_harnesses(task)] == ["model_old_fuzzer"]
    assert "parcel_open(parcel);" in (task.folder.root / task.build.tree / "fuzz/old_fuzzer.c").read_text()


def test_a_stage_that_is_run_again_neither_pays_nor_adopts_twice(task):
    with ModelServer(improve_harness=parcel.OPENING) as server:
        consult(task, "consult", server, rounds=1, cpu_seconds=0)
        sent = len(server.requests)
        transcript = task.folder.stages / "ask-1-0" / "transcript.jsonl"
        transcript.write_bytes(transcript.read_bytes() + b'{"cut sho')
        task._attempts.clear()
        task._attempts["consult"] = 1
        with reaching(server):
            assert task.run("ask", asker="consult-1-0").answered == 1
        task.run("consult", answers="ask-1-0", cpu_seconds=0)
    assert len(server.requests) == sent == len((task.folder.root / "transcript.jsonl").read_text().splitlines())
    assert len(model_harnesses(task)) == 1
    assert [matter.status for matter in matters(task, "improve_harness")] == ["kept"]
