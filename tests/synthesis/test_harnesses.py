import re
import shutil
import subprocess
from unittest import mock

import pytest

from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.contracts.ownership import Constraint, ConstraintMemory
from stage_runner.contracts.plan import ExecutionPlan, RepoUnderstanding, Targets
from stage_runner.documents import load, save
from stage_runner.seeds.corpus import add_inputs
from stage_runner.synthesis.constraints import remember
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import LAST_OUTPUT, Program, Record
from stage_runner.synthesis.traces import parse_trace
from stage_runner.toolchain.llvm import find_llvm
from tests.support.stages import FIRST_ROUND, SECOND_ROUND
from tests.support.tasks import write_files


def calls_made(task, harness, data, tmp_path):
    (tmp_path / "input").write_bytes(data)
    ran = subprocess.run(
        [task.folder.binary(harness), tmp_path / "input"], env={"FUZZ_TRACE": "1"}, capture_output=True
    )
    assert ran.returncode == 0, ran.stderr
    by_id = Knowledge.of(task.folder).catalog.by_id
    return [(by_id[call.id].name, call.values) for call in parse_trace(ran.stderr.decode()).calls]


def fuzz_plainly(task, source, tmp_path, runs):
    """As a maintainer would, with nothing but clang, the library's source and the harness folder."""
    llvm, folder = find_llvm(), task.folder
    compiler = llvm.cxx if source.endswith(".cc") else llvm.cc
    library = [path for path in folder.source.iterdir() if path.suffix in (".c", ".cpp")]
    flags = ["-O0", "-g", "-Wall", "-Werror", "-fsanitize=address,undefined,fuzzer", "-fno-sanitize-recover=all"]
    command = [compiler, *flags, f"-I{folder.source}", folder.harnesses / source, *library, "-o", tmp_path / "plain"]
    subprocess.run(command, check=True)
    shutil.copytree(folder.corpus("api_sequence"), tmp_path / "corpus")
    command = ["./plain", f"-runs={runs}", "-seed=1", "-print_coverage=1", "corpus"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stderr[-3000:]
    return " ".join(re.findall(r"(?m)^COVERED_FUNC.*", ran.stderr))


def test_a_sample_file_goes_through_the_whole_pipeline(pantry, tmp_path):
    made = calls_made(pantry, "pantry_parse", b"1[2]", tmp_path)
    assert [name for name, _ in made] == ["pantry_parse", "pantry_print"]
    assert made[0][1][0] == b"1[2]"


def test_what_one_call_writes_another_can_read(pantry, knowledge, tmp_path):
    parse, print_ = (knowledge.catalog.calls[name].id for name in ("pantry_parse", "pantry_print"))
    program = Program(b"1 2", (Record(parse, (b"", b"\0")), Record(print_), Record(parse, (LAST_OUTPUT,))))
    assert calls_made(pantry, "api_sequence", program.encode(), tmp_path)[2][1][0] == b"[12]"


def test_an_item_is_never_added_to_itself_or_to_its_own_child(pantry, knowledge, tmp_path):
    parse, at, add = (knowledge.catalog.calls[name].id for name in ("pantry_parse", "pantry_at", "pantry_add"))
    program = Program(b"[1]", (Record(parse), Record(add), Record(at), Record(add)))
    assert [name for name, _ in calls_made(pantry, "api_sequence", program.encode(), tmp_path)] == [
        "pantry_parse",
        "pantry_at",
    ]


def test_a_sequence_harness_reaches_a_sound_library_and_never_crashes_or_leaks(pantry, tmp_path):
    covered = fuzz_plainly(pantry, "api_sequence.c", tmp_path, runs=40_000)
    for name in ("at", "add", "detach_last", "fill", "load", "sum", "label_grams", "scribe_flush"):
        assert f" pantry_{name} " in covered


def test_a_cpp_harness_catches_exceptions_and_keeps_no_stale_view(cashbook, tmp_path):
    covered = fuzz_plainly(cashbook, "api_sequence.cc", tmp_path, runs=20_000)
    for name in ("Book::parse(std::istream", "Book::write", "Book::clear", "Entry::amount", "Readable::is_empty"):
        assert name in covered


def test_the_plan_says_why_a_function_is_left_out(pantry):
    reasons = {each.function: each.left_out for each in load(pantry.folder.targets, Targets).targets if each.left_out}
    assert reasons == {
        "pantry_init": "it is called once, before the first input",
        "pantry_run_script": "it calls system",
        "pantry_set_allocator": "it sets global state",
    }
    assert "it calls system" in (pantry.folder.fuzz / "PLAN.md").read_text()
    assert load(pantry.folder.fuzz / "repo_understanding.json", RepoUnderstanding).public_headers == ["pantry.h"]


def test_a_learned_constraint_changes_the_harness_and_keeps_its_corpus(built_task):
    task = built_task("pantry", *FIRST_ROUND, *SECOND_ROUND)
    corpus = set(task.folder.corpus("api_sequence").iterdir())
    remember(task.folder, [Constraint(call="pantry_detach_last", kind="avoid")])
    assert task.run("synthesize").written == ["api_sequence"]
    assert "pantry_detach_last" not in (task.folder.harnesses / "api_sequence.c").read_text()
    assert set(task.folder.corpus("api_sequence").iterdir()) == corpus


def test_a_later_task_starts_from_an_earlier_ones_corpus_and_constraints(built_task):
    task = built_task("pantry")
    add_inputs(task.folder.earlier / "corpus" / "pantry_parse", [b"[[[7]]]"])
    rules = [Constraint(call="pantry_print", kind="avoid"), Constraint(call="since_removed", kind="avoid")]
    save(task.folder.earlier / "constraint_memory.json", ConstraintMemory(constraints=rules))
    task.run("plan")
    task.run("synthesize")
    assert b"[[[7]]]" in [path.read_bytes() for path in task.folder.corpus("pantry_parse").iterdir()]
    assert "pantry_print" not in (task.folder.harnesses / "pantry_parse.c").read_text()


def test_planning_again_with_nothing_new_changes_nothing(built_task):
    task = built_task("pantry", *FIRST_ROUND, *SECOND_ROUND)
    assert not task.run("plan", round=3).changed
    assert task.run("synthesize").written == []


def test_a_call_that_does_not_compile_is_left_out_and_the_rest_is_built(new_task):
    header = "typedef struct box box;\nbox *box_parse(const char *text);\nvoid box_free(box *b);\n"
    header += "char *box_print(box *b);\nint box_dump(box *b);\n#define box_dump(b) undeclared(b).member\n"
    code = "#include <stdlib.h>\nvoid *box_parse(const char *t) { return *t == 'a' ? malloc(1) : 0; }\n"
    code += "void box_free(void *b) { free(b); }\nchar *box_print(void *b) { return 0; }\n"
    code += "int box_dump(void *b) { return 0; }"
    task = new_task({"box.h": header, "box.c": code})
    for stage in ("analysis", *FIRST_ROUND):
        task.run(stage)
    [planned] = load(task.folder.execution_plan, ExecutionPlan).harnesses
    assert [each.call for each in planned.calls] == ["box_parse", "box_print"]
    assert Knowledge.of(task.folder).constraints.on("box_dump", "avoid")[0].evidence.startswith("It does not build")


OWN_HARNESS = '#include "../word.h"\n{}\nint LLVMFuzzerTestOneInput(const char *d, long n) {{ return {} & 0; }}\n'


WORD = {
    "word.h": "int word_parse(const char *text, long size);\nint word_load(const char *text, long size);\n",
    "word.c": "int word_parse(const char *t, long n) { if (n > 1 && t[1] == 'T') return t[0]; return 0; }\n",
    "fuzz/real.c": OWN_HARNESS.format("", "word_parse(d, n)"),
    "fuzz/fake.c": OWN_HARNESS.format("int word_parse(const char *t, long n) { return n; }", "word_parse(d, n)"),
}


@pytest.fixture(scope="module")
def gated(prepared_task):
    task = prepared_task(WORD, "analysis", *FIRST_ROUND)
    return {harness.name: harness for harness in load(task.folder.harness_index, HarnessIndex).harnesses}


def test_the_repositorys_own_harness_is_used_beside_the_generated_one(gated):
    assert (gated["own_real"].status, gated["word_parse"].status) == ("ready", "ready")


def test_a_harness_that_fakes_its_target_is_dropped(gated):
    assert (gated["own_fake"].status, gated["own_fake"].reason) == ("dropped", "it runs none of the library's code")


def test_a_hurried_build_leaves_the_seeds_and_all_but_a_harness_for_each_core_to_the_next(built_task):
    task = built_task(WORD, "plan", "synthesize")
    write_files(task.folder.source, {"tests/words.c": 'f("aT");'})
    hurried = task.run("build", cores=2, hurried=True)
    assert (hurried.ready, hurried.dropped, hurried.fuzz_cpu_seconds) == (["own_real"], [], 0)

    rest = task.run("build")
    assert (rest.ready, rest.dropped) == (["own_real", "word_parse"], ["own_fake"])
    assert b"aT" in [path.read_bytes() for path in task.folder.corpus("own_real").iterdir()]


def test_a_later_task_on_the_same_source_neither_indexes_it_nor_gates_its_harnesses_again(built_task, new_task):
    first, second = built_task("pantry", *FIRST_ROUND), new_task("pantry")
    shutil.copytree(first.folder.cache, second.folder.earlier / "cache")
    with (
        mock.patch("stage_runner.knowledge.index.index_api", side_effect=AssertionError),
        mock.patch("stage_runner.synthesis.building.objection_to", side_effect=AssertionError),
    ):
        for stage in ("analysis", *FIRST_ROUND):
            second.run(stage)
    assert second.folder.analysis_context.read_text() == first.folder.analysis_context.read_text()
    assert load(second.folder.harness_index, HarnessIndex).ready
