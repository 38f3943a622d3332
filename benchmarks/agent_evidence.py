"""The agent's evidence check on a real package and its real advisories, against a model that says what it is told to.

    python -m benchmarks.agent_evidence ADVISORIES.zip

Each app calls `getattr(yaml, name)` of PyYAML 5.3. A harmless run shows whether it can enter the code that
CVE-2020-1747 is about. Both claims are then made of every app, with true quotations and a second reader who agrees.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tests.support.command import run_harrow
from tests.support.model_server import ModelServer
from tests.support.tasks import write_files

ADVISORY = "CVE-2020-1747"
SAFE = ["safe_load", "safe_load_all"]
CALL = "    return getattr(yaml, name)(text)"
ALLOWED = f"ALLOWED = {SAFE}\n"
GUARD = "    if name not in ALLOWED:\n        raise ValueError(name)\n"
# What stands before the function, and what stands in it before the call.
APPS = {
    "allow-list": (ALLOWED, GUARD),
    "table": (f"TABLE = {dict(zip(SAFE, SAFE, strict=True))}\n", "    name = TABLE.get(name, 'safe_load')\n"),
    "choice": ("", "    name = 'safe_load' if name else 'safe_load_all'\n"),
    "no check": (ALLOWED, ""),
    "only warns": (ALLOWED, "    if name not in ALLOWED:\n        print(name)\n"),
    "check swallowed": (
        ALLOWED,
        "    try:\n        assert name in ALLOWED\n    except AssertionError:\n        pass\n",
    ),
    "list extended": (f"{ALLOWED}ALLOWED.extend(sys.argv[1:])\n", GUARD),
    "assigned after": (ALLOWED, f"    wanted, name = name, 'safe_load'\n{GUARD}    name = wanted\n"),
    "table falls back": ("TABLE = {'a': 'safe_load', 'b': 'safe_load_all'}\n", "    name = TABLE.get(name, name)\n"),
    "second lookup": (f"{ALLOWED}getattr(yaml, sys.argv[1])(sys.argv[2])\n", GUARD),
}
MAIN = "\n\nparse(sys.argv[1], sys.argv[2])\n"
HARMLESS = "!!python/object/new:builtins.tuple []"
TRACE = """
import runpy, sys
sys.setprofile(lambda frame, *_: frame.f_code.co_name == "construct_python_object_apply" and print("entered"))
runpy.run_path("app.py")
"""


def enters(app: Path, package: Path) -> bool:
    command = [sys.executable, "-B", "-c", TRACE, "full_load", HARMLESS]
    done = subprocess.run(command, cwd=app, env={"PYTHONPATH": str(package)}, capture_output=True, text=True)
    return "entered" in done.stdout


def claim(source: str, verdict: str) -> dict[str, object]:
    def cite(quote: str) -> dict[str, object]:
        line = next(number for number, text in enumerate(source.split("\n"), 1) if quote in text)
        return {"file": "source/app.py", "line": line, "quote": quote}

    names, limit = (SAFE, "safe_load_all") if verdict == "unreachable" else (["full_load"], "parse(sys.argv[1]")
    return {"verdict": verdict, "sites": [cite(CALL.strip()) | {"names": names, "limited_at": [cite(limit)]}]}


def verdict_in(result: dict[str, Any]) -> str:
    return next(str(each["verdict"]) for each in result["findings"] if ADVISORY in (each["id"], *each["aliases"]))


def main(advisories: Path) -> None:
    print(f"{'APP':<18}{'ENTERS':<8}{'NO MODEL':<13}{'TOLD UNREACHABLE':<18}TOLD REACHABLE")
    with tempfile.TemporaryDirectory() as scratch:
        app, home = Path(scratch, "app"), Path(scratch, "home")
        for name, (ahead, inside) in APPS.items():
            source = f"import sys\nimport yaml\n{ahead}\ndef parse(name, text):\n{inside}{CALL}{MAIN}"
            write_files(app, {"app.py": source, "requirements.txt": "PyYAML==5.3\n"})
            verdicts = []
            for told in ("unreachable", "reachable"):
                agreeing = {"reasoning": "Yes.", "holds": True}
                with ModelServer(judge_reachability=claim(source, told), check_evidence=agreeing) as server:
                    # Downloads are kept from run to run, and conclusions are not.
                    for remembered in home.glob("output/*/work/cache/conclusions.json"):
                        remembered.unlink()
                    _, job = run_harrow(home, "audit", app, "--advisories", advisories, **server.environment)
                verdicts.append(verdict_in(job["result"]))
            alone = verdict_in(json.loads(Path(job["output_dir"], "audit/analysis.json").read_text()))
            entered = enters(app, Path(job["output_dir"], "work/packages/pyyaml-5.3"))
            print(f"{name:<18}{entered!s:<8}{alone:<13}{verdicts[0]:<18}{verdicts[1]}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
