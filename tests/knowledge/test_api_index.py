import pytest
from hypothesis import given
from hypothesis import strategies as st

from stage_runner.contracts.api import Api
from stage_runner.documents import load
from stage_runner.knowledge.macros import evaluate


def functions_of(task):
    return {function.name: function for function in load(task.folder.analysis_context, Api).functions}


@pytest.fixture(scope="module")
def pantry(prepared_task):
    return functions_of(prepared_task("pantry", "analysis"))


def test_a_function_that_is_declared_but_not_built_is_no_part_of_the_api(pantry):
    assert "pantry_parse" in pantry
    assert "pantry_never_built" not in pantry


def test_size_t_keeps_its_width_and_its_name(pantry):
    length = pantry["pantry_parse"].params[1].type
    assert (length.size, length.signed, length.aliases[0]) == (8, False, "size_t")


def test_an_assertion_in_public_terms_becomes_a_precondition(pantry):
    assert pantry["pantry_fill"].preconditions == ["pantry_get_kind($0) == PANTRY_JAR"]


def test_only_a_parameter_that_the_body_tests_may_be_null(pantry):
    assert pantry["pantry_free"].params[0].null_checked
    assert not pantry["pantry_count"].params[0].null_checked


def test_a_wrapper_macro_supplies_constants(pantry):
    constants = [param.constant for param in pantry["pantry_scribe_init_"].params]
    assert constants == ["", "PANTRY_VERSION", "(int)sizeof(pantry_scribe)"]


def test_the_repositorys_tests_supply_examples_and_variadic_calls(pantry):
    assert 8 in pantry["pantry_parse"].params[2].examples
    assert pantry["pantry_sum"].known_calls == [['"is"', "1", '"four"']]


def test_running_programs_is_a_hazard(pantry):
    assert pantry["pantry_run_script"].hazards == ["system"]
    assert pantry["pantry_parse"].hazards == []


def test_reach_includes_what_a_function_calls(pantry):
    parse, load_ = pantry["pantry_parse"].reach, pantry["pantry_load"].reach
    assert parse.bit_count() > pantry["pantry_count"].reach.bit_count()
    assert parse & load_


def test_classes_give_their_public_members_with_default_values(prepared_task):
    api = load(prepared_task("cashbook", "analysis").folder.analysis_context, Api)
    names = [function.name for function in api.functions]
    assert names.count("cashbook::Book::parse") == 2
    assert "cashbook::Book::Book" in names
    assert "cashbook::Book::tidy" not in names
    assert api.records["cashbook::Book"].bases == ["cashbook::Readable"]
    parse = next(function for function in api.functions if function.name == "cashbook::Book::parse")
    assert parse.params[2].examples == [ord(",")]


def test_a_header_in_latin_1_with_crlf_is_read_like_any_other(new_task):
    header = "/* Größe */\r\n/** Zählt. */\r\nint count(const char *text);\r\n".encode("latin-1")
    task = new_task(
        {"count.h": header, "count.c": '#include "count.h"\nint count(const char *text) { return *text; }\n'}
    )
    task.run("analysis")
    assert list(functions_of(task)) == ["count"]


@pytest.mark.parametrize(
    ("text", "value"),
    [("(1U << 4) | KNOWN", 18), ("((unsigned char)0x10)", 16), ("-1", -1), ("sizeof(int)", None), ("1.5", None)],
)
def test_constant_expressions(text, value):
    assert evaluate(text, {"KNOWN": 2}) == value


@given(st.text("0123456789xuL_aK ()|&<+-*", max_size=40))
def test_any_macro_text_gives_a_bounded_number_or_nothing(text):
    value = evaluate(text, {"K": 3})
    assert value is None or abs(value) < 2**63
