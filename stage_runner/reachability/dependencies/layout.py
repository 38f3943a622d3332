"""What a wheel or a source archive would install, and what its metadata says."""

import configparser
import re
import zlib
from contextlib import suppress
from email.parser import HeaderParser
from pathlib import Path

from stage_runner.contracts.base import Document, ProblemError
from stage_runner.reachability import templates
from stage_runner.reachability.dependencies.declared import Declared
from stage_runner.reachability.dependencies.discovery import read_file
from stage_runner.reachability.dependencies.setup_files import in_section

MANIFEST = "release.json"
NATIVE = (".so", ".pyd", ".pyx")
NATIVE_SOURCE = (".c", ".cc", ".cpp", ".rs", ".pyx")
PACKAGE_FOLDERS = ("lib3", "src3", "python3", "src", "lib", "Lib", "python", "source")
NOT_INSTALLED = re.compile(r"tests?|testing|docs?|examples?|benchmarks?|scripts|tools|setup|conftest|noxfile|ez_setup")


class Release(Document):
    """release.json, beside a release's Python files."""

    requires: list[str] = []
    imports: list[str] = []
    entry_points: dict[str, dict[str, str]] = {}
    native_modules: list[str] = []
    has_native_code: bool = False
    other_files: dict[str, int] = {}  # checksums, to tell which of them a fix changed
    template_filters: list[str] = []  # that its own templates use


def describe(root: Path) -> tuple[Release, dict[str, Path]]:
    """An unpacked archive's manifest, and its Python files by their installed names."""
    files = {str(path.relative_to(root)): path for path in root.rglob("*") if not path.is_symlink() and path.is_file()}
    files = {name: path for name, path in sorted(files.items()) if name.isprintable()}
    wheel = next((name for name in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)), None)
    egg = min((name for name in files if name.endswith(".egg-info/PKG-INFO")), key=len, default=None)
    info = (wheel or egg or "").rpartition("/")[0]

    def text(name: str) -> str:
        return files[name].read_text(errors="replace") if name in files else ""

    if wheel:
        moved = {re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", name): path for name, path in files.items()}
        installed = {name: path for name, path in moved.items() if not re.match(r"[^/]+\.(dist-info|data)/", name)}
    else:
        installed = _installed_from_source(files, set(text(f"{info}/top_level.txt").split()))
    requires = HeaderParser().parsestr(text(wheel or "PKG-INFO")).get_all("Requires-Dist", [])
    if not wheel and not requires:
        requires = _egg_requirements(text(f"{info}/requires.txt")) if egg else _declared_requirements(root)
    code = {name: path for name, path in installed.items() if name.endswith(".py")}
    native = [name.partition(".")[0].replace("/", ".") for name in installed if name.endswith(NATIVE)]
    tops = {re.split(r"[/.]", name)[0] for name in [*code, *native]}
    release = Release(
        requires=[" ".join(str(each).split()) for each in requires],
        imports=sorted(top for top in tops if top.isidentifier()),
        entry_points=_entry_points(text(f"{info}/entry_points.txt")),
        native_modules=sorted(set(native)),
        has_native_code=bool(native) or (not wheel and any(name.endswith(NATIVE_SOURCE) for name in files)),
        template_filters=_template_filters(installed),
        other_files={
            name: zlib.crc32(path.read_bytes().replace(b"\r\n", b"\n"))
            for name, path in installed.items()
            if not re.search(r"\.(py[ic]?|so[\d.]*|pyd|dll|dylib|[mp]o)$", name)
        },
    )
    return release, code


def _installed_from_source(files: dict[str, Path], top_level: set[str]) -> dict[str, Path]:
    """A source archive says where its packages lie only in code, so the usual places are tried."""
    installed: dict[str, Path] = {}
    for folder in (*(f"{name}/" for name in PACKAGE_FOLDERS), ""):
        inside = {name.removeprefix(folder): path for name, path in files.items() if name.startswith(folder)}
        tops = {re.split(r"[/.]", name)[0] for name in inside if name.endswith((".py", ".pyx"))}
        tops = tops & top_level if top_level else {top for top in tops if not NOT_INSTALLED.fullmatch(top)}
        tops -= {re.split(r"[/.]", name)[0] for name in installed} | set(PACKAGE_FOLDERS) - top_level
        installed |= {name: path for name, path in inside.items() if re.split(r"[/.]", name)[0] in tops}
    return {name: path for name, path in installed.items() if ".egg-info/" not in name}


def _template_filters(installed: dict[str, Path]) -> list[str]:
    texts = (
        path.read_text(errors="replace")
        for name, path in installed.items()
        if name.endswith(templates.SUFFIXES) and path.stat().st_size <= templates.MAX_BYTES
    )
    return sorted({name for text in texts for name in templates.filters_in(text)})


def _egg_requirements(text: str) -> list[str]:
    requirements, section = [], ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            section = line.strip("[]")
        else:
            requirements.append(in_section(line, section))
    return requirements


def _declared_requirements(root: Path) -> list[str]:
    declared = Declared(root)
    for name in ("setup.py", "setup.cfg"):
        with suppress(ProblemError):
            read_file(declared, root / name)
    return [str(wanted.requirement) for wanted in declared.wanted]


def _entry_points(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters=["="])
    with suppress(configparser.Error):
        parser.read_string("\n".join(map(str.strip, text.splitlines())))
    return {group: dict(parser[group]) for group in parser.sections()}
