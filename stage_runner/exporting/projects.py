"""fuzz/export.zip: an OSS-Fuzz project and a ClusterFuzzLite folder."""

import io
import re
import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZipFile

import jinja2

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.task import TaskSpec
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.minimising import keepers
from stage_runner.documents import write_atomically
from stage_runner.exporting.settling import is_settled
from stage_runner.seeds.corpus import read_input
from stage_runner.toolchain.flavours import LENIENCE
from stage_runner.toolchain.sources import is_header

# Every builder and runner has these.
SYSTEM_LIBRARIES = {"c", "m", "dl", "rt", "pthread", "resolv", "util", "stdc++"}
HOSTED = re.compile(r"[\w-]+(\.[\w-]+)+(/[\w.~-]+)+", re.ASCII)

Files = dict[str, bytes]


def write_export(measurement: Measurement, spec: TaskSpec) -> None:
    """Of Harrow's own harnesses: those that the repository has are its maintainers' to build."""
    folder, build = measurement.folder, measurement.build
    written = [subject for subject in measurement.subjects.values() if subject.harness.shape != "existing"]
    unsettled = {subject.harness.name for subject in written if not is_settled(folder, subject.harness)}
    kept = best = keepers(written)
    if unsettled:
        kept = keepers(subject for subject in written if subject.harness.name not in unsettled) or best
    if not kept:
        return
    harnesses = [measurement.subjects[name].harness for name in kept]
    shared = {f"harrow-fuzz/{path}": content for path, content in _supporting_files(folder, harnesses, kept)}
    repository = spec.repository or spec.code_url
    name = re.sub(r"[^a-z0-9_]+", "-", PurePosixPath(repository).name.lower()).strip("-") or "library"
    facts = _commands(build, harnesses) | {
        "name": name,
        "unsettled": [each for each in best if each in unsettled and each not in kept],
        "url": f"https://{repository}" if HOSTED.fullmatch(repository) else "",
        "has_generated": any(path.startswith("harrow-fuzz/generated/") for path in shared),
    }
    files: Files = {}
    for place, in_repository in ((f"oss-fuzz/projects/{name}", False), (".clusterfuzzlite", True)):
        own = {
            file: _render(file, facts, in_repository=in_repository)
            for file in ("build.sh", "Dockerfile", "project.yaml")
        }
        files |= {f"{place}/{path}": content for path, content in (own | shared).items()}
    write_atomically(folder.export, _zipped(files))


def _supporting_files(
    folder: TaskFolder, harnesses: list[Harness], kept: dict[str, list[str]]
) -> Iterator[tuple[str, bytes]]:
    sources = [folder.root / harness.source for harness in harnesses]
    for path in [*sources, *filter(is_header, sorted(folder.harnesses.iterdir()))]:
        yield f"harnesses/{path.name}", path.read_bytes()
    for path in sorted(folder.generated.rglob("*")):
        if path.is_file():
            yield str(path.relative_to(folder.fuzz)), path.read_bytes()
    for harness in harnesses:
        name = harness.name
        inputs = {each: data for each in kept[name] if (data := read_input(folder.corpus(name), each)) is not None}
        yield f"inputs/{name}_seed_corpus.zip", _zipped(inputs)
        yield f"inputs/{name}.options", f"[libfuzzer]\nmax_len = {harness.max_len}\n".encode()
        if folder.dictionary(name).exists():
            yield f"inputs/{name}.dict", folder.dictionary(name).read_bytes()


def _commands(build: LibraryBuild, harnesses: list[Harness]) -> dict[str, object]:
    def in_tree(*words: str) -> list[str]:
        return [word.replace(build.tree, ".", 1) for word in words]

    def flags_of(harness: Harness) -> list[str]:
        dialect = build.dialect if harness.language == "c++" else []
        return in_tree(*(f"-I{each}" for each in build.include_dirs), *build.defines, *dialect, *harness.flags)

    is_cxx = "c++" in {unit.language for unit in build.units} | {harness.language for harness in harnesses}
    named = dict.fromkeys(flag[2:] for flag in build.link_flags if re.fullmatch(r"-l[\w+.-]+", flag))
    return {
        "language": "c++" if is_cxx else "c",
        "lenience": LENIENCE,
        "removed_headers": in_tree(*build.removed_headers),
        "units": [in_tree(unit.language, Path(unit.object).name, unit.source, *unit.flags) for unit in build.all_units],
        "harnesses": [[each.language, each.name, Path(each.source).name, *flags_of(each)] for each in harnesses],
        "sequences": [each.name for each in harnesses if each.shape == "sequence"],
        "link_flags": in_tree(*build.link_flags),
        "libraries": [name for name in named if name not in SYSTEM_LIBRARIES],
    }


def _render(file: str, facts: dict[str, object], *, in_repository: bool) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["words"] = shlex.join
    return environment.get_template(f"{file}.j2").render(facts, in_repository=in_repository).encode()


def _zipped(files: Files) -> bytes:
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()
