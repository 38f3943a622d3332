"""`harrow` as a user runs it, in a home of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

HARROW = Path(sys.executable).with_name("harrow")


def run_harrow(home, *arguments, **environment):
    """The exit status, and the job view or, where there is none, what it said."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HARROW_")}
    variables = inherited | {"HARROW_HOME": str(home)} | environment
    done = subprocess.run([HARROW, *arguments, "--json"], env=variables, capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout) if done.stdout else done.stderr
