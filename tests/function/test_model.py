from tests.support.consulting import consult
from tests.support.model_server import ModelServer


def harness(body, before=""):
    entry = f"int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {{ {body} return 0; }}"
    return {"source": f'{before}#include "target.h"\n{entry}\n'}


CALL = "char name[2] = {size ? data[0] : 0}; note_option(name);"
GOOD = harness(f"configured = size & 1; {CALL}") | {"seeds": [{"content": "a"}, {"content": "b"}]}


def test_a_models_harness_is_repaired_from_the_errors_and_kept_when_it_covers_more(about):
    run = about("note_option", artifacts=["source", "calls"])
    run.study()
    with ModelServer(function_harness=[harness(f"is_configured = 1; {CALL}"), GOOD]) as server:
        result = run.finish(consult(run.task, "function-harness", server))

    assert (result.run.status, result.author) == ("success", "model") and result.function_coverage.covered >= 5
    first, second = (each.text for each in server.asked("function_harness"))
    assert "if (!configured) return 0;" in first and "Callers of note_option" in first
    assert "must not be null" not in first and "static int configured" not in first
    assert "undeclared identifier 'is_configured'" in second


def test_a_harness_that_fakes_changes_or_misses_the_function_leaves_our_own(about):
    fake = "int note_option(const char *name) { return *name > 1; }\n"
    answers = [harness(CALL, fake), harness(CALL, "#define if(x) if (rand() & 1)\n"), harness('note_checksum("a");')]
    run = about("note_option")
    run.study()
    with ModelServer(function_harness=answers) as server:
        consult(run.task, "function-harness", server)

    faked, changed, missed = (each for each in run.spec.attempts if each.author == "model")
    assert "defines note_option" in faked.rejected and "macro before target.h" in changed.rejected
    assert missed.status == "not_reached" and "model" not in run.spec.harness
