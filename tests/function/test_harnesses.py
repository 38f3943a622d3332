from stage_runner.crashes.store import CrashFolder
from tests.function.sources import OPTIONAL, UNBUILDABLE, UNLINKABLE


def verdicts(result):
    return {(each.function, each.verdict) for each in result.findings}


def reason(run, result):
    return CrashFolder.of(run.folder, result.findings[-1].id).record().reason


def test_a_static_function_is_called_directly_on_a_struct_that_points_at_the_input(about):
    run = about("skip_blanks")
    result = run.finish()

    assert (result.run.status, result.run.dependence, result.route) == ("success", "branches", "direct")
    assert (result.function_coverage.covered, result.function_coverage.total) == (4, 4)
    assert not result.findings and not result.stubs
    assert (run.folder.coverage / "html/index.html").exists() and "Trial of" in run.folder.run_log.read_text()


def test_a_crash_in_a_static_function_is_a_real_bug_once_the_public_api_causes_it_too(about):
    run = about("read_name")
    result = run.finish()

    assert verdicts(result) == {("read_name", "real_bug")}
    assert "note_parse(" in (run.folder.crashes / result.findings[0].id / "reproducer.c").read_text()


def test_a_crash_on_arguments_that_no_caller_passes_is_no_real_bug(about):
    run = about("read_pair")
    result = run.finish()

    assert result.run.status == "success" and ("read_pair", "unknown") in verdicts(result)
    assert ("read_pair", "real_bug") not in verdicts(result)
    assert "not shown that a real caller can cause it" in reason(run, result)


def test_a_public_helper_that_the_library_calls_only_after_a_check_gives_no_real_bug(about):
    run = about("note_escape_kind")
    result = run.finish()

    assert verdicts(result) == {("note_escape_kind", "unknown")} and "note_first_escape" in reason(run, result)


def test_a_function_that_runs_the_same_way_for_every_input_is_no_success(about):
    result = about("note_option").finish()
    assert (result.run.status, result.function_coverage.covered) == ("input_independent", 1)


def test_a_function_is_lifted_out_of_a_tree_that_does_not_build_and_a_stubs_null_is_a_false_alarm(about):
    run = about("scaled", UNBUILDABLE)
    result = run.finish()

    assert (result.run.status, run.spec.setting) == ("success", "excerpt")
    assert {each.name: each.behaviour for each in result.stubs} == {"barrier": "is 0", "find_table": "returns null"}
    assert "find_table" in (run.folder.harnesses / "mocks.c").read_text()
    assert "barrier" in (run.folder.harnesses / "mocks.h").read_text()
    [finding] = result.findings
    assert (finding.verdict, finding.file, finding.line) == ("false_positive", "lib/options.c", 10)


def test_a_crash_that_the_stubbed_function_might_have_prevented_is_no_real_bug(about):
    run = about("gate_open", UNLINKABLE)
    result = run.finish()

    assert (result.run.status, run.spec.setting) == ("success", "files")
    assert verdicts(result) == {("gate_open", "unknown")} and "vendor_is_invalid" in reason(run, result)


def test_a_function_that_the_build_leaves_out_is_compiled_all_the_same(about):
    result = about("note_trace", {"a.c": OPTIONAL}).finish()
    assert (result.run.status, result.function_coverage.covered) == ("success", 2)


def test_a_function_that_cannot_be_compiled_leaves_its_reason_and_logs(about):
    run = about("broken", {"a.c": "int broken(const char *text) { return text->member; }\n"})
    result = run.finish()

    assert result.run.status == "no_harness" and "member reference" in result.run.detail
    assert "member reference" in run.folder.compile_log.read_text() and run.spec.problem and run.folder.run_log.exists()


def test_a_function_that_runs_programs_is_not_given_fuzzed_arguments(about):
    source = {"a.c": "#include <stdlib.h>\nstatic int go(const char *c) { return system(c); }\nvoid *hook = go;\n"}
    result = about("go", source).finish()
    assert result.run.status == "no_harness" and "it calls system" in result.run.detail
