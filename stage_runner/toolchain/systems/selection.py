"""Choosing the library's own sources among everything that a build compiled."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.library import CompileUnit, LeftOut
from stage_runner.toolchain.archives import make_unit
from stage_runner.toolchain.diagnosis import BuildFailure, first_error
from stage_runner.toolchain.recording.flags import external_libraries, meaningful_flags, relative_to_task
from stage_runner.toolchain.recording.recorder import Recorder
from stage_runner.toolchain.recording.steps import Step, read_steps, steps_within
from stage_runner.toolchain.sources import (
    entry_points,
    first_tier,
    in_auxiliary_folder,
    is_auxiliary,
    is_header,
    is_peripheral,
    is_private,
)
from stage_runner.toolchain.systems.recipe import Recipe
from stage_runner.toolchain.tree import COPY_TIME

_BINDING_SUFFIX = re.compile(r"[-_]?(\+\+|pp|xx|cxx|cpp)")


@dataclass(frozen=True)
class _Product:
    """A static or shared library that the build made."""

    path: Path
    units: list[CompileUnit]
    link: Step | None

    @property
    def name(self) -> str:
        return self.path.name.partition(".")[0]

    @property
    def sources(self) -> list[Path]:
        return [Path(unit.source) for unit in self.units]


def recorded_recipe(
    recorder: Recorder, *, succeeded: bool, headers: Iterable[Path] = (), installed: Collection[Path] = ()
) -> Recipe:
    """`installed` names the libraries that the build would install, where it can say."""
    steps = read_steps(recorder.recording)
    compiled = {number: _units_of(step, recorder) for number, step in steps.items()}
    products = [
        product
        for product in _products(recorder, steps, compiled)
        if not all(in_auxiliary_folder(source) for source in product.sources)
        and not in_auxiliary_folder(product.path.relative_to(recorder.root))
    ]
    if not products and not succeeded:
        raise BuildFailure("the build failed before it made a library", recorder.transcript)
    everything = sorted((unit for units in compiled.values() for unit in units), key=lambda unit: unit.object)
    everything = list({unit.source: unit for unit in everything}.values())
    public = dict.fromkeys(Path(relative_to_task(header, recorder.root)) for header in headers if header.is_file())
    recipe = Recipe([], [header for header in public if is_header(header) and not header.is_absolute()])
    recipe.headers = first_tier(recipe.headers, lambda header: not is_private(header))
    if not succeeded:
        recipe.left_out.append(LeftOut(name="a target that failed", reason=first_error(recorder.transcript, 1)))
    if products:
        _take_products(recipe, _main_products(products, installed), recorder.root)
    else:
        # A program with no library: all that it is made of, but its `main`.
        parts = [unit for unit in everything if not in_auxiliary_folder(Path(unit.source))]
        parts = [unit for unit in parts if not any(entry_points(recorder.root / unit.source).values())]
        recipe.units = first_tier(parts, lambda unit: not is_auxiliary(Path(unit.source)))
        recipe.guessed = True
    taken = {unit.source for unit in recipe.units}
    recipe.spare = [unit for unit in everything if unit.source not in taken]
    return recipe


def _units_of(step: Step, recorder: Recorder) -> list[CompileUnit]:
    sources = [source for source in step.sources if source.is_relative_to(recorder.tree)]
    for source in sources:
        if not source.exists() and (kept := recorder.recording / "sources" / f"{step.number}-{source.name}").exists():
            source.parent.mkdir(parents=True, exist_ok=True)
            kept.replace(source)
    sources = [source for source in sources if source.is_file()]
    flags = meaningful_flags(step.words, step.directory, recorder.root) if sources else []
    return [make_unit(str(source.relative_to(recorder.root)), step.language(source), flags) for source in sources]


def _products(recorder: Recorder, steps: dict[str, Step], compiled: dict[str, list[CompileUnit]]) -> list[_Product]:
    def units(numbers: Iterable[str]) -> list[CompileUnit]:
        return [unit for number in numbers for unit in compiled.get(number, [])]

    shared = [
        _Product(step.output, units([number, *step.behind]), step)
        for number, step in steps.items()
        if step.kind == "library" and "-shared" in step.words and step.output.is_relative_to(recorder.root)
    ]
    archives = [path for path in recorder.tree.rglob("*.a") if path.is_file() and path.stat().st_mtime != COPY_TIME]
    return shared + [_Product(path, units(steps_within(path)), None) for path in archives]


def _main_products(products: list[_Product], installed: Collection[Path]) -> list[_Product]:
    products = first_tier(products, lambda product: not all(map(is_peripheral, product.sources)))
    products = first_tier(products, lambda product: not is_auxiliary(Path(product.name)))
    if chosen := [product for product in products if product.path in installed]:
        products = chosen
    else:
        # Beside a shared library, an archive is its twin, a part of it, or a tool's helpers.
        largest = max(len(product.units) for product in products)
        products = first_tier(products, lambda product: bool(product.link) or len(product.units) == largest)
    return sorted(products, key=lambda product: (product.link is None, len(product.units), product.path))


def _take_products(recipe: Recipe, products: list[_Product], root: Path) -> None:
    c_libraries = {product.name for product in products if all(unit.language == "c" for unit in product.units)}
    bindings: set[str] = set()
    for product in products:
        taken = {unit.source for unit in recipe.units}
        # One library may compile a source twice with different macros; two libraries that share it are twins.
        fresh = {
            unit.object: unit
            for unit in product.units
            if unit.source not in taken and not in_auxiliary_folder(Path(unit.source))
        }
        if product.name not in c_libraries and _BINDING_SUFFIX.sub("", product.name) in c_libraries:
            recipe.left_out.append(LeftOut(name=product.path.name, reason="a C++ binding of the C library"))
            bindings |= {Path(unit.source).stem for unit in fresh.values() if unit.language == "c++"}
            continue
        recipe.units += sorted(fresh.values(), key=lambda unit: unit.object)
        if product.link:
            recipe.link_flags += external_libraries(product.link.words, product.link.directory, root)
    if bindings:
        recipe.headers = first_tier(recipe.headers, lambda header: not _is_cxx_header(root / header, bindings))


def _is_cxx_header(header: Path, stems: set[str]) -> bool:
    text = header.read_bytes()
    if b"__cplusplus" in text and b'extern "C"' in text:
        return False
    return header.suffix != ".h" or header.stem in stems or bool(_BINDING_SUFFIX.search(header.stem[-3:]))
