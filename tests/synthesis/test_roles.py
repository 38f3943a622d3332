import pytest

from stage_runner.synthesis.blame import may_outgrow_its_buffer
from stage_runner.synthesis.calls import Catalog
from stage_runner.synthesis.constraints import Constraints
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.statuses import failure_test
from stage_runner.synthesis.steps import write_step

SIGNATURES = {
    "int squeeze(const char *src, char *dst, int srcSize, int dstCapacity)": "data buffer length length",
    "int store(const char *name, const unsigned char *data, size_t length)": "word data length",
    "int load_in(const char *schema, unsigned char *data, long n, long size)": "text buffer length length",
    "int overload(const char *name, int nArg)": "word length",
    "int decode_into(void *out, size_t *out_size, const void *in, size_t in_size)": "buffer length data length",
    "int scan(const char *begin, const char *end, int *line)": "data end scalar_out",
    "int average(const double *values, int count)": "data length",
    "int parse_stream(FILE *input, int flags)": "stream_in number",
    "int write_stream(FILE *output, const char *title)": "stream_out text",
    "int widen(const char *in, size_t len, int *out, long size, enum how how)": "data length buffer length number",
    "int skip_blanks(char *text, int *line_num)": "text scalar_out",
    "int load_fd(int fd)": "descriptor_in",
    "int compress_old(const char *source, char *dest, int outputSize)": "unsized buffer length",
    "int parse_words(const char *const *words, int count, char **message)": "words length memory_out",
    "int parse_text(const char *text, char *errbuf)": "text message_out",
    "int narrow(const unsigned *wide, int len, char *s)": "data length unsized",
    "int set_free_hook(struct box *box, void (*f)(void *))": "object callback",
    "int paint(const char *in, size_t len, enum tint tint)": "data length number",
    "int name_to_link(const char *text, char *linkString)": "text unsized",
    "int link_parse(struct link *link, const char *text)": "storage_out text",
    "int link_free_members(struct link *link)": "object",
    "int parse_tree(const char *input, char *error_buffer, size_t error_buffer_size)": "text buffer length",
    "int set_formula(struct box *box, const char *formula)": "object text",
    "int set_input(struct box *box, const void *buf, size_t size)": "object data length",
}


@pytest.fixture(scope="module")
def catalog(prepared_task):
    header = "#include <stdio.h>\nenum how { HOW_NULLTERM = 1, HOW_FOLD = 2, HOW_TRIM = 4 };\n"
    header += "enum tint { TINT_RED, TINT_BLUE, TINT_GREY, TINTS_NUM_PLUS_ONE };\n"
    header += "struct link { char *host; };\n"
    header += "struct box; struct box *box_new(void);\n"
    header += "".join(f"{signature};\n" for signature in SIGNATURES)
    code = '#include "mixed.h"\n' + "".join(f"{signature} {{ return 1; }}\n" for signature in SIGNATURES)
    code += "struct box *box_new(void) { return 0; }\n"
    return Knowledge.of(prepared_task({"mixed.h": header, "mixed.c": code}, "analysis").folder).catalog


@pytest.mark.parametrize(("signature", "roles"), SIGNATURES.items())
def test_parameters_get_the_roles_that_their_types_and_names_suggest(catalog, signature, roles):
    call = catalog.calls[signature.split("(")[0].split()[-1]]
    assert " ".join(argument.role for argument in call.arguments) == roles


def test_bit_flags_combine_but_never_promise_a_terminator(catalog):
    step = write_step(catalog.calls["widen"], catalog, None, Constraints())
    assert "enum how how = (enum how)(fuzz_range(2, 0, 255, 0) & ~(int64_t)(1));" in [s.code for s in step.statements]


def test_an_enums_count_is_none_of_its_values(catalog):
    assert write_step(catalog.calls["paint"], catalog, None, Constraints()).fields[1].bounds == (0, 2)


def test_a_callback_that_only_its_setter_names_as_a_deallocator_frees(catalog):
    (callback,) = write_step(catalog.calls["set_free_hook"], catalog, None, Constraints()).callbacks
    assert "free(" in callback.definition


def test_specialisations_that_share_a_name_and_parameters_are_one_call_and_one_left_out(catalog):
    scan = catalog.calls["scan"].function
    twins = Catalog(catalog.api.model_copy(update={"functions": [scan, scan.model_copy(update={"symbol": "twin"})]}))
    assert [call.function.symbol for call in twins.calls.values()] == ["scan"] and list(twins.left_out) == ["twin"]


def test_each_buffer_is_paired_with_its_own_length(catalog):
    assert [argument.partner for argument in catalog.calls["squeeze"].arguments] == [2, 3, 0, 1]


@pytest.mark.parametrize(
    ("doc", "success", "repeated", "test"),
    [
        ("", None, False, "result < 0"),
        ("", None, True, "result <= 0"),
        ("", "positive", False, "result <= 0"),
        ("Returns 1 if it worked, 0 on error.", None, False, "result <= 0"),
        ("Returns 0 on success.", None, True, "result != 0"),
    ],
)
def test_failure_is_read_from_the_docs_and_else_from_the_librarys_habit(catalog, doc, success, repeated, test):
    function = catalog.calls["scan"].function.model_copy(update={"doc": doc})
    assert failure_test(function, catalog.api, success, repeated) == test


def test_a_compressors_input_with_no_length_is_a_guess_and_not_a_string(catalog):
    assert catalog.calls["compress_old"].is_guessed
    assert not catalog.calls["squeeze"].is_guessed


@pytest.mark.parametrize(
    ("function", "size", "excused"),
    [("decode_into", 72_000, True), ("decode_into", 100, False), ("squeeze", 72_000, False)],
)
def test_long_data_may_outgrow_a_buffer_whose_length_might_only_be_reported(catalog, function, size, excused):
    assert may_outgrow_its_buffer(catalog.calls[function], [7, bytes(size)]) is excused
