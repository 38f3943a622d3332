"""Of eight removed checks that the maintainers' harnesses notice, how many does Harrow call a real bug?

python -m benchmarks.recall choose      # the maintainers' half; writes the mutants' places
python -m benchmarks.recall harrow      # Harrow's half, one task for each mutant
"""

import argparse
import json
import runpy
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

from benchmarks.recall.mutants import SwitchedLibrary, noticed_mutants

HERE = Path(__file__).resolve().parent
LIBRARIES = ["cjson", "jansson", "libcbor", "cmark", "libplist"]
WANTED = 8


def choose(options: argparse.Namespace) -> None:
    yardstick = SimpleNamespace(**runpy.run_path(str(options.yardstick)))
    table = options.yardstick.with_name("libraries.toml")
    chosen, tried = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        libraries = [SwitchedLibrary(yardstick, table, name, Path(scratch)) for name in LIBRARIES]
        for check, seconds in noticed_mutants(libraries, options.seed):
            tried += 1
            print(check, seconds, file=sys.stderr)
            if seconds is not None:
                chosen.append({"check": asdict(check), "maintainers_cpu_seconds": seconds})
            if len(chosen) == WANTED:
                break
    options.mutants.write_text(json.dumps({"seed": options.seed, "tried": tried, "mutants": chosen}, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("half", choices=["choose", "harrow"])
    parser.add_argument("--yardstick", type=Path, default=HERE.parents[2] / "shared/yardstick/yardstick")
    parser.add_argument("--mutants", type=Path, default=HERE / "mutants.json")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    choose(options)


main()
