from stage_runner.toolchain.existing import existing_harnesses
from stage_runner.toolchain.linking import link_harness
from tests.toolchain.programs import run

ENTRY = "int LLVMFuzzerTestOneInput(const char *data, unsigned long size)"
REPOSITORY = {
    "src/sum.h": "int sum(const char *data, int size, int step);\n",
    "src/sum.c": "int sum(const char *d, int n, int step) { int s = 0; while (n--) s += d[n] / step; return s; }\n",
    "fuzz/sum-fuzzer.c": f"""#include "sum.h"
#include "clamp.h"
#ifndef STEP
#error Define STEP.
#endif
_Static_assert(STEP == 3, "the first that its build uses");
{ENTRY} {{ sum(data, clamp(size), STEP); return 0; }}
int main(void) {{ return 0; }}
""",
    "fuzz/common/clamp.h": "int clamp(unsigned long size);\n",
    "fuzz/common/clamp.c": "int clamp(unsigned long size) { return size > 9 ? 9 : size; }\n",
    "fuzz/unrelated.c": "int unrelated(void) { return absent(); }\n",
    "fuzz/driver.c": f"{ENTRY};\nint main(void) {{ return LLVMFuzzerTestOneInput(0, 0); }}\n",
    "fuzz/stub.c": f"{ENTRY} {{ (void)data; return 0; }}\n",
    "fuzz/CMakeLists.txt": "set(steps 3 5)\nforeach(step ${steps})\n  add_definitions(-DSTEP=${step})\nendforeach()\n",
    "third_party/other/fuzzer.c": f"{ENTRY} {{ return other(data); }}\n",
}


def test_a_repositorys_harness_gets_its_helpers_and_macros_while_stubs_and_drivers_are_passed_over(built_task):
    task = built_task(REPOSITORY)
    (harness,) = existing_harnesses(task.folder, task.build)
    program = task.folder.binary(harness.name)
    outcome = link_harness(task.folder, task.build, harness, program)
    assert (harness.name, outcome.ok) == ("own_sum_fuzzer", True), outcome.log
    assert "Done 50 runs" in run(task, program, "-runs=50").text
