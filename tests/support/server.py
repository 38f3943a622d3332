"""`harrow serve` as a process on loopback."""

import os
import re
import subprocess
import sys

from tests.support.waiting import wait_for

HARROW = [sys.executable, "-m", "control_plane.cli"]


class Server:
    def __init__(self, home, port=0, **variables):
        environment = {"PATH": os.environ["PATH"], "HARROW_HOME": str(home), **variables}
        self.home, self.output = home, home.with_suffix(".out")
        with self.output.open("w") as output:
            command = [*HARROW, "serve", "--port", str(port)]
            self.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        wait_for(lambda: "listening" in self.output.read_text() or self.process.poll() is not None)
        self.url = re.search(r"listening on (http://127.0.0.1:\d+)", self.output.read_text())[1]

    def close(self):
        self.process.terminate()
        assert self.process.wait(120) == 0
