"""Changes to the compiler's output. Made here, and not with flags, they cannot alter what it inlines or clones."""

import re

DEFINED = re.compile(r"^(?:\t\.type\t([\w.$]+), @|\t\.(?:local|set)\t([\w.$]+)|(\.LC\d+):)", re.MULTILINE)
VISIBLE = re.compile(r"\.(?:globl|global|weak)[ \t]+([\w.$]+)")
JUMP_LABEL = re.compile(
    r"""1:\s*(?:jmp|\.byte)[^\n]*\n(?:\s*\.long\ \S+\ -\ 2f\s*2:)?
    \s*\.pushsection\ __jump_table,[^\n]*\n\s*\.balign\ 8
    \s*\.long\ 1b\ -\ \.(?:,|\s*\.long)\ (?P<target>\S+)\ -\ \.
    \s*\.quad\ (?P<key>\S+)(?P<flags>(?:\ \+\ \d)+)\ -\ \.\s*\.popsection""",
    re.VERBOSE,
)
RUNTIME_POINTER = re.compile(
    r"mov \$\d+,(%\w+)\s*1:\s*\.pushsection runtime_ptr_(\w+),.*\s*\.long 1b - 8 - \.\s*\.popsection"
)


def name_every_reference(assembly: str) -> tuple[str, set[str]]:
    """Makes static symbols global, and gives their names.

    The assembler then relocates against the symbol itself. Against a section and an offset, the end of one
    array could not be told from the start of the next.
    """
    static = {"".join(groups) for groups in DEFINED.findall(assembly)} - set(VISIBLE.findall(assembly))
    static = {name for name in static if name.startswith(".LC") or not name.startswith(".L")}
    return assembly + "".join(f"\t.globl\t{name}\n" for name in sorted(static)), static


def without_boot_patching(assembly: str) -> str:
    """The kernel writes some addresses into its own code at boot, and into no module's. A patch reads the variable."""
    return RUNTIME_POINTER.sub(r"movq \2(%rip), \1", without_jump_labels(assembly))


def without_jump_labels(assembly: str) -> str:
    """Each site reads its static key instead, as in a kernel without CONFIG_JUMP_LABEL.

    The kernel registers a module's sites before the keys in a patched module are resolved, so they would never
    follow their key. The comparison is free to change the flags: on x86 every asm statement clobbers them.
    """

    def test_key(site: re.Match[str]) -> str:
        jumps_when_disabled = sum(map(int, re.findall(r"\d", site["flags"]))) & 1
        return f"cmpl $0, {site['key']}(%rip)\n\t{'je' if jumps_when_disabled else 'jne'} {site['target']}"

    return JUMP_LABEL.sub(test_key, assembly)
