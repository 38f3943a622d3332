"""Each fix is loaded, seen to change what the kernel does, and reverted."""

import hashlib

from tests.kernel.stages import NAME, hooked
from tests.support.kernels import before, cached_kernel, fix

CMDLINE = "fs/proc/cmdline.c"
PRINTS_CMDLINE = "\tseq_puts(m, saved_command_line);"
SHOWS_CMDLINE = "static int cmdline_proc_show("


def test_unexported_functions_and_static_data_are_the_kernels_own(patcher):
    counts = (
        '\tfor (tmp = file_systems; tmp; tmp = tmp->next)\n\t\tseq_printf(m, "seen %s %u\\n", tmp->name, nr_running());'
    )
    line = "\ttmp = file_systems;\n\twhile (tmp) {\n\t\tseq_printf"
    path = "fs/filesystems.c"
    includes = before(path, "#include <linux/seq_file.h>", "#include <linux/sched/stat.h>")
    patcher.prove(fix(includes, before(path, line, counts)), "grep 'seen proc [1-9]' /proc/filesystems")
    assert patcher.live_symbols >= {"vmlinux.nr_running,0", "vmlinux.file_systems,0", "vmlinux.file_systems_lock,0"}
    assert not any(symbol.name == "file_systems" for symbol in patcher.module.symbols)


def test_a_functions_static_variable_keeps_its_value_though_its_number_shifts(patcher):
    path = "fs/drop_caches.c"
    added = '\t\tstatic int calls;\n\n\t\tpr_info("silenced=%d calls=%d\\n", stfu, ++calls);'
    check = """
        [ "$1" != before ] || echo 4 >/proc/sys/vm/drop_caches
        dmesg -c >/dev/null; echo 1 >/proc/sys/vm/drop_caches; dmesg | grep 'silenced=4 calls=1'
    """
    patcher.prove(fix(before(path, "\t\tif (sysctl_drop_caches & 1) {", added)), check)


def test_a_change_to_an_inlined_function_patches_its_caller(patcher):
    patch = fix(before("fs/proc/stat.c", "\tshow_irq_gap(p, nr_irqs - next);", '\tseq_puts(p, " inlined");'))
    assert hooked(patcher.prove(patch, "grep inlined /proc/stat")) == [("vmlinux", "show_stat")]


def test_a_function_in_a_module_uses_that_modules_static_data(patcher):
    line = "\tdev_lstats_read(dev, &stats->tx_packets, &stats->tx_bytes);"
    patch = fix(before("drivers/net/dummy.c", line, "\tstats->rx_packets = 41 + numdummies;"))
    # Afterwards the other way round: the patch first, and then the module.
    check = """
        is_patched() { grep -x 42 /sys/class/net/dummy0/statistics/rx_packets; }
        is_patched && exit
        [ "$1" = reverted ] && rmmod dummy && insmod /patch.ko && insmod /modules/dummy.ko && is_patched && echo late
        exit 1
    """
    build = patcher.prove(patch, check)
    assert "late" in patcher.console.split()
    assert hooked(build) == [("dummy", "dummy_get_stats64")]
    assert "dummy.numdummies,0" in patcher.live_symbols
    assert patcher.module.modinfo("depends") == ""


def test_a_modules_static_key_still_switches_the_patched_code(patcher):
    line = '\tpr_debug("register: received %zu bytes\\n", count);'
    check = """
        mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        says() {
            echo "format 'register: received' $1" >/proc/dynamic_debug/control
            dmesg -c >/dev/null; echo x >/proc/sys/fs/binfmt_misc/register; dmesg >/tmp/said
            grep patched /tmp/said && grep 'register: received' /tmp/said
        }
        says +p && ! says -p
    """
    patcher.prove(fix(before("fs/binfmt_misc.c", line, '\tpr_info("patched\\n");')), check)
    assert any(name.startswith("binfmt_misc.__UNIQUE_ID_ddebug") for name in patcher.live_symbols)


def test_the_right_one_of_several_functions_with_one_name_is_patched(patcher):
    patch = fix(before("mm/vmalloc.c", '\tseq_printf(m, "0x%pK-0x%pK %7ld",', '\tseq_puts(m, "patched ");'))
    (function,) = patcher.prove(patch, "grep ^patched /proc/vmallocinfo").functions
    assert function.name == "s_show"
    assert function.position > 1


def test_a_system_call_with_several_names_is_hooked_once(patcher):
    patch = fix(("fs/sync.c", "\tksys_sync();\n\treturn 0;", '\tksys_sync();\n\tpr_info("synced\\n");\n\treturn 0;'))
    (function,) = patcher.prove(patch, "dmesg -c >/dev/null; sync; dmesg | grep synced").functions
    assert function.name.endswith("sys_sync")


def test_exception_tables_alternatives_and_unwinding_work_in_the_new_code(patcher):
    probe = """
#include <linux/stacktrace.h>
#include <linux/uaccess.h>
static DEFINE_PER_CPU(int, visits);

static noinline void probe(struct seq_file *m)
{
	unsigned long frames[8], flags;
	int count = stack_trace_save(frames, 8, 0), byte;

	while (count--)
		seq_printf(m, "%ps ", (void *)frames[count]);
	local_irq_save(flags);
	seq_printf(m, "visits=%d ", this_cpu_inc_return(visits));
	local_irq_restore(flags);
	seq_printf(m, "lm=%d cyrix=%d ", _static_cpu_has(X86_FEATURE_LM), _static_cpu_has(X86_FEATURE_CYRIX_ARR));
	WARN_ON_ONCE(!m->buf);
	__get_kernel_nofault(&byte, (int *)0xffff800000000008UL, int, fault);
	return;
fault:
	seq_puts(m, "fault\\n");
}
"""
    patch = fix(before(CMDLINE, SHOWS_CMDLINE, probe), before(CMDLINE, PRINTS_CMDLINE, "\tprobe(m);"))
    seen = "seq_read_iter cmdline_proc_show .* probe .* visits=1 lm=1 cyrix=0 fault"
    assert patcher.prove(patch, f"cat /proc/cmdline | tee /dev/console | grep '{seen}'").new_functions == ["probe"]
    tables = {section.name for section in patcher.module.sections if section.relocations}
    assert tables >= {"__ex_table", ".altinstructions", "__bug_table", ".orc_unwind_ip"}


def test_a_new_function_is_shared_between_files_through_a_common_header(patcher):
    defined = "int proc_answer(void)\n{\n\treturn PROC_ANSWER;\n}\nvoid proc_spare(void)\n{\n}\n"
    patch = fix(
        before("include/linux/seq_file.h", "struct seq_operations;", "#define PROC_ANSWER 42\nint proc_answer(void);"),
        before("fs/proc/version.c", "static int version_proc_show(", defined),
        before(CMDLINE, PRINTS_CMDLINE, '\tseq_printf(m, "answer=%d ", proc_answer());'),
    )
    check = """#include <stdio.h>
        int main(void) { int n = 0; fscanf(fopen("/proc/cmdline", "r"), "answer=%d", &n); return n != 42; }
    """
    build = patcher.prove(patch, check, language="c")
    assert (build.new_functions, build.removable) == (["proc_answer"], True)
    assert "proc_spare, which nothing in it uses" in build.notes[0]


def test_a_module_whose_functions_the_kernel_may_keep_calling_cannot_be_removed(patcher):
    later = (
        'static void later(struct work_struct *work)\n{\n\tpr_info("later\\n");\n}\nstatic DECLARE_WORK(work, later);\n'
    )
    schedules = "\tschedule_work(&work);\n\tflush_work(&work);"
    patch = fix(before(CMDLINE, SHOWS_CMDLINE, later), before(CMDLINE, PRINTS_CMDLINE, schedules))
    check = """
        [ "$1" != reverted ] || { sleep 1; rmmod $(ls /sys/module | grep ^livepatch_); }
        dmesg -c >/dev/null; cat /proc/cmdline; dmesg | grep later
    """
    assert not patcher.prove(patch, check).removable
    assert "can't unload module" in patcher.console


def test_a_driver_that_finds_no_hardware_is_verified_without_its_initialisation(patcher):
    path = "drivers/input/serio/hyperv-keyboard.c"
    assert "hyperv_keyboard" in cached_kernel().module_files
    patch = fix(before(path, "\tserio_unregister_port(kbd_dev->hv_serio);", '\tpr_info("leaving\\n");'))
    verdict = patcher.verify(patch, "grep hyperv_keyboard /proc/modules")
    assert verdict.problem is None
    assert any("without initialising" in note for note in verdict.notes)
    assert any("passes without the patch too" in note for note in verdict.notes)


def test_a_patch_that_makes_the_kernel_warn_is_no_success(patcher):
    verdict = patcher.verify(fix(before(CMDLINE, PRINTS_CMDLINE, "\tWARN_ON(m);")), "cat /proc/cmdline")
    assert verdict.problem.code == "oops"
    assert "WARNING: CPU" in verdict.problem.message
    assert "cmdline_proc_show" in verdict.problem.message


def test_a_module_refuses_to_load_into_another_build_of_its_release(patcher):
    build = patcher.attempt(fix(before(CMDLINE, PRINTS_CMDLINE, "\tseq_putc(m, '!');"))).build
    file = patcher.task.folder.root / build.path
    file.write_bytes(file.read_bytes().replace(b"#1 SMP", b"#2 SMP"))
    build.sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
    problem = patcher.task.run("patch-verify", index=0, name=NAME, build=build).problem
    assert problem.code == "load_failed"
    assert "built for another kernel" in problem.message


def test_a_check_may_crash_the_unpatched_kernel_but_must_pass_with_the_patch(patcher):
    patch = fix(before(CMDLINE, PRINTS_CMDLINE, '\tseq_puts(m, "patched ");'))
    verdict = patcher.verify(patch, "grep patched /proc/cmdline || echo c >/proc/sysrq-trigger; exit 7")
    assert (verdict.check.before, verdict.check.after) == (False, False)
    assert [step.name for step in verdict.steps if step.passed] == ["boot", "load", "transition", "patched"]
    assert verdict.problem.code == "check_failed"
    assert "exits with 7" in verdict.problem.message
