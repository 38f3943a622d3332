import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HARROW = Path(sys.executable).with_name("harrow")


class Harrow:
    def __init__(self, home):
        self.home = home
        self.started = []

    @property
    def environment(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HARROW_")}
        return inherited | {"HARROW_HOME": str(self.home)}

    def plainly(self, *arguments):
        return subprocess.run([HARROW, *arguments], env=self.environment, capture_output=True, text=True)

    def start(self, *arguments):
        self.started.append(
            subprocess.Popen([HARROW, *arguments, "--json"], env=self.environment, stdout=subprocess.PIPE)
        )
        return self.started[-1]

    def finish(self, process):
        printed, _ = process.communicate()
        return process.returncode, json.loads(printed)

    def run(self, *arguments):
        return self.finish(self.start(*arguments))

    def files(self, pattern):
        return list(self.home.glob(f"output/*/{pattern}"))


@pytest.fixture
def harrow(tmp_path):
    harrow = Harrow(tmp_path / "home é")
    yield harrow
    for process in harrow.started:
        process.kill()
        process.wait()
