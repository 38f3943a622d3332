"""Harnesses written by a test, so that it depends on no synthesis."""

from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.documents import load_or_empty, save
from stage_runner.seeds.corpus import add_inputs

LEDGER_HARNESS = """#include "ledger.h"
__attribute__((weak)) void fuzz_observe_output(const void *data, size_t size);
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    unsigned char written[12];
    size_t length = size == 1 ? ledger_write(written, sizeof written, *data) : 0;
    if (fuzz_observe_output) fuzz_observe_output(written, length);
    return ledger_is_error(ledger_parse(data, size)) ? 0 : 0;
}
"""


def put_harness(folder, code=LEDGER_HARNESS, inputs=(), *, name="parse", language="c", target="ledger_parse"):
    source = folder.harnesses / f"{name}.{'c' if language == 'c' else 'cc'}"
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(code)
    harness = Harness(
        name=name,
        shape="pipeline",
        language=language,
        source=str(source.relative_to(folder.root)),
        targets=[target],
        format=target,
        status="ready",
    )
    others = [one for one in load_or_empty(folder.harness_index, HarnessIndex).harnesses if one.name != name]
    save(folder.harness_index, HarnessIndex(harnesses=[*others, harness]))
    add_inputs(folder.corpus(name), inputs)
    return harness
