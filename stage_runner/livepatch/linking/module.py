"""Our own builder: from the changed units to a module."""

import re
from collections import defaultdict
from pathlib import Path

import jinja2

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX, PatchedFunction
from stage_runner.livepatch import elf
from stage_runner.livepatch.assessment import ChangedUnit
from stage_runner.livepatch.builder import Job, Product
from stage_runner.livepatch.elf import Elf, Symbol
from stage_runner.livepatch.linking.binaries import Binaries
from stage_runner.livepatch.linking.extraction import Extraction
from stage_runner.livepatch.linking.resolving import Imported, Origin, Resolver

RELOADS_MODULES = (6, 3)  # from here on, the kernel undoes a module's live-patch relocations when it is unloaded

Hooks = list[tuple[PatchedFunction, Symbol]]


def link(job: Job, units: list[ChangedUnit]) -> Product:
    binaries = Binaries(job.index)
    origins = [Origin(unit, binaries) for unit in units]
    _check_added_globals(origins, binaries)
    extraction = Extraction(Resolver(binaries, origins))
    hooks = [hook for origin in origins for hook in _hooks(origin, extraction)]
    if not hooks:
        message = "The fix changes only weak functions, in whose place this kernel has others."
        raise ProblemError("not_in_config", message)

    module = Elf.parse(_build_skeleton(job, binaries, hooks, extraction).read_bytes())
    _merge(module, extraction.elf, {_placeholder(number): symbol for number, (_, symbol) in enumerate(hooks)})
    replacements = {symbol.name for _, symbol in hooks}
    product = Product(module.to_bytes(), [function for function, _ in hooks], removable=not extraction.pointed_to)
    carried = {each.piece.name for each in extraction.pieces if each.piece.is_function}
    product.new_functions = sorted(carried - replacements - {function.name for function, _ in hooks})
    used = {each.piece.name for each in extraction.pieces}
    if unused := sorted({name for unit in units for name in unit.changes.added_globals} - used):
        names = ", ".join(unused)
        product.notes.append(f"The fix adds {names}, which nothing in it uses. It may be one commit of several.")
    if extraction.pointed_to:
        names = ", ".join(sorted(extraction.pointed_to))
        product.notes.append(f"The kernel may keep pointers to {names}, so the module can be disabled but not removed.")
    if extraction.late_objects and job.index.kernel.version < RELOADS_MODULES:
        names = ", ".join(sorted(extraction.late_objects))
        product.notes.append(f"If {names} is unloaded, this kernel cannot load it again until the patch is removed.")
    if needed := module.modinfo("depends"):
        product.notes.append(f"The fix makes new use of {needed}, which must be loaded first.")
    return product


def _check_added_globals(origins: list[Origin], binaries: Binaries) -> None:
    for origin in origins:
        for name in origin.changed.changes.added_globals:
            if binaries[origin.object].global_address(name) is not None:
                message = (
                    f"{origin.changed.unit.source} now defines `{name}`, which {origin.object} has from elsewhere."
                )
                raise ProblemError("not_hookable", message, "Change it where it is defined now.")


def _hooks(origin: Origin, extraction: Extraction) -> Hooks:
    by_address = {}
    for name in origin.changed.changes.hooked:
        address = origin.placement.address(name)
        if address is not None and address not in by_address:
            position = origin.placement.binary.position(name, address)
            source = origin.changed.unit.source
            function = PatchedFunction(object=origin.object, name=name, position=position, file=source)
            by_address[address] = function, extraction.take(origin, origin.pieces.named[name])
    return list(by_address.values())


def _placeholder(number: int) -> str:
    return f"harrow_replacement_{number}"


def _build_skeleton(job: Job, binaries: Binaries, hooks: Hooks, extraction: Extraction) -> Path:
    """Kbuild makes the module around the patch, so that its version magic and its checksums are the kernel's own."""
    kernel, folder = job.index.kernel, job.scratch / "module"
    objects: dict[str, list[tuple[str, PatchedFunction]]] = defaultdict(list)
    for number, (function, _) in enumerate(hooks):
        objects[function.object].append((_placeholder(number), function))
    for carried in extraction.pieces:  # an object's relocations are applied only if the patch names it
        objects.setdefault(carried.origin.object, [])
    imports = sorted(each.name for each in extraction.outside if isinstance(each, Imported) and not each.is_weak)
    vmlinux = binaries[VMLINUX]
    banner = vmlinux.read(vmlinux.symbols["linux_banner"][0].address, 1024).partition(b"\n")[0]
    template = Path(__file__).with_name("patch.c.jinja").read_text()
    source = jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        objects=objects,
        imports=imports,
        namespaces=sorted({job.index.exports[name].namespace for name in imports} - {""}),
        banner=_c_string(banner),
        release=_c_string(kernel.facts.release.encode()),
        removable=not extraction.pointed_to,
    )
    folder.mkdir()
    (folder / f"{job.name}.c").write_text(source)
    (folder / "Kbuild").write_text(f"obj-m := {job.name}.o\n")
    command: list[str | Path] = ["make", "--silent", "--file", kernel.source / "Makefile", f"M={folder}", "modules"]
    command += ["CONFIG_DEBUG_INFO_BTF_MODULES=", "DEBUG_CFLAGS=-g0", "KCFLAGS=-g0"]
    job.programs.require("kbuild_failed", command, cwd=kernel.writable_build(job.scratch / "build"))
    return folder / f"{job.name}.ko"


def _c_string(text: bytes) -> str:
    return re.sub(rb'[^ -~]|["\\?]', lambda found: b"\\%03o" % found[0][0], text).decode()


def _merge(module: Elf, patch: Elf, replacements: dict[str, Symbol]) -> None:
    """What `ld -r` does, which would not keep live-patch relocations apart."""
    undefined = {symbol.name: symbol for symbol in module.symbols if symbol.name and not symbol.section}
    same = {undefined[name]: symbol for name, symbol in replacements.items()}
    same |= {each: undefined[each.name] for each in patch.symbols if not each.section and each.name in undefined}
    for section in patch.sections:
        if (existing := module.section(section.name)) is None:
            module.sections.append(section)
            continue
        shift = existing.append(section.data, section.alignment)
        for symbol in (symbol for symbol in patch.symbols if symbol.section is section):
            symbol.section, symbol.value = existing, symbol.value + shift
        for relocation in section.relocations:
            relocation.offset += shift
        existing.relocations += section.relocations
        existing.flags |= section.flags & elf.WRITE
    module.symbols = [symbol for symbol in module.symbols + patch.symbols if symbol not in same]
    for section in module.sections:
        for relocation in section.relocations:
            relocation.symbol = same.get(relocation.symbol, relocation.symbol)
