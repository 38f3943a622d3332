"""Public functions that the library also calls itself."""

from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.documents import load
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import Program, Record

NAMES = ("tag_kind", "tag_width", "tag_depth")
TAGS = {
    "tag.h": "#include <stddef.h>\n"
    + "".join(f"int {name}(const char *data, size_t size);\n" for name in (*NAMES, "tag_parse")),
    "tag.c": """#include "tag.h"
int tag_kind(const char *data, size_t size) {
  return size && data[0] == '<' ? data[3] : 0;
}
int tag_width(const char *data, size_t size) {
  return size && data[0] == '<' ? data[2] : 0;
}
int tag_depth(const char *data, size_t size) {
  if (size < 1 || data[0] != '<') return 0;
  return data[1];
}
int tag_parse(const char *data, size_t size) {
  int width = data && size > 0 && size == 99 ? tag_width(data, size) : 0;
  if (size < 4) return 0;
  return width + tag_kind(data, size) + tag_depth(data, size);
}
""",
}


def test_only_a_helper_that_leaves_all_checking_to_its_callers_is_doubted(built_task, built_harness, judge):
    task = built_task(TAGS, "plan", "synthesize", "build", "probe", "plan", "synthesize", "build")
    ready = load(task.folder.harness_index, HarnessIndex).ready
    sequence = built_harness(task, next(each.name for each in ready if each.shape == "sequence"))
    calls = Knowledge.of(task.folder).catalog.calls
    for name in NAMES:
        sequence.crash(Program(b"<", (Record(calls[name].id, ()),)).encode())
    verdicts = {finding.function: finding.verdict for finding in judge(task).values()}
    assert verdicts == {"tag_kind": "unknown", "tag_width": "real_bug", "tag_depth": "real_bug"}
