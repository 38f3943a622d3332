"""Keeping, of a build's flags, only those that change what its code means."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

_SEARCH_OPTIONS = ("-isystem", "-iquote", "-idirafter", "-I")
_FORCED_INCLUDES = ("-include", "-imacros")
_WITH_VALUE = (*_SEARCH_OPTIONS, *_FORCED_INCLUDES, "-D", "-U", "-L", "-l")
_SKIP_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ", "-x", "-Xclang", "-Xlinker", "-mllvm", "-include-pch", "--param")
_MEANINGFUL = re.compile(
    r"-std=.+|-ansi|-pthread|-march=.+|"
    r"-m(no-)?(s?sse[\d.a]*|avx\w*|bmi2?|aes|vaes|sha|v?pclmul\w*|popcnt|lzcnt|fma|f16c|crc32|adx|gfni|cx16|mmx|xsave)|"
    r"-f(no-)?(wrapv|strict-aliasing|strict-overflow|(un)?signed-char|short-enums|short-wchar|ms-extensions|"
    r"gnu89-inline|exceptions|rtti|char8_t|sized-deallocation|delete-null-pointer-checks|operator-names)|"
    r"-fvisibility=\w+|-f(template|bracket|constexpr)-depth=\d+"
)
# The first turns assertions off; the second hides the C library's calls from ASan.
_UNWANTED_MACROS = re.compile(r"(NDEBUG|_FORTIFY_SOURCE)(=.*)?")


def options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value, whether joined to it or not. Any other word comes with an empty value."""
    remaining = iter(part for word in words for part in (word.split(",")[1:] if word.startswith("-Wp,") else [word]))
    for word in remaining:
        if word in _SKIP_WITH_VALUE:
            next(remaining, None)
        elif option := next((option for option in _WITH_VALUE if word.startswith(option)), None):
            yield option, word.removeprefix(option) or next(remaining, "")
        else:
            yield word.replace("--std=", "-std=", 1) if word.startswith("--std=") else word, ""


def meaningful_flags(words: Sequence[str], directory: Path, root: Path) -> list[str]:
    """One word per flag, with paths made relative to `root` from `directory`."""
    kept = []
    for option, value in options(words):
        if option in _SEARCH_OPTIONS:
            kept.append(option + relative_to_task(directory / value, root))
        elif option in _FORCED_INCLUDES:
            found = relative_to_task(directory / value, root) if (directory / value).is_file() else value
            kept.append(f"-{option}={found}")
        elif option in ("-D", "-U"):
            if value and not _UNWANTED_MACROS.fullmatch(value):
                kept.append(option + value)
        elif _MEANINGFUL.fullmatch(option):
            kept.append(option)
    return kept


def search_path(flags: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(value for option, value in options(flags) if option in _SEARCH_OPTIONS))


def external_libraries(words: Sequence[str], directory: Path, root: Path) -> list[str]:
    """The words of a link step that name libraries, or folders of them, which the build did not make."""
    found = list(options(words))
    own_folders = [directory / value for option, value in found if option == "-L" and _inside(directory / value, root)]
    kept = []
    for option, value in found:
        if option == "-L" and directory / value not in own_folders:
            kept += [f"-L{directory / value}", f"-Wl,-rpath,{directory / value}"]
        elif option == "-l" and not any(any(folder.glob(f"lib{value}.*")) for folder in own_folders):
            kept.append(f"-l{value}")
        elif re.fullmatch(r"/.*\.(a|so[.\d]*)", option) and not _inside(Path(option), root):
            kept += [option] if option.endswith(".a") else [option, f"-Wl,-rpath,{Path(option).parent}"]
    return kept


def relative_to_task(path: Path, root: Path) -> str:
    return str(path.resolve().relative_to(root)) if _inside(path, root) else os.path.normpath(path)


def _inside(path: Path, root: Path) -> bool:
    return path.resolve().is_relative_to(root)
