"""A real Postgres of the caller's own, on a socket in a temporary folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

SERVER_USER = "nobody"  # Postgres refuses to run as root


class Postgres:
    def __init__(self, *, durable=False):
        self.root = Path(tempfile.mkdtemp(prefix="harrow-pg-"))
        self._options = f"-c listen_addresses= -k {self.root} -c fsync={'on' if durable else 'off'}"
        self._numbers = itertools.count()
        if os.getuid() == 0:
            shutil.chown(self.root, SERVER_USER)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=harrow", "--encoding=UTF8", "--no-locale")
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", self.root / "log", "-o", self._options)

    def stop(self):
        """As a crash would: no goodbye to any client."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self.root)

    def execute(self, statement):
        with psycopg.connect(host=str(self.root), user="harrow", dbname="postgres", autocommit=True) as connection:
            connection.execute(statement)

    def drop_connections(self):
        others = "pid <> pg_backend_pid() AND backend_type = 'client backend'"
        self.execute(f"SELECT pg_terminate_backend(pid), pg_sleep(0.01) FROM pg_stat_activity WHERE {others}")

    def new_database(self):
        """A schema, which is as good as a database to Harrow, and 300 files fewer."""
        name = f"harrow_{next(self._numbers)}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"postgresql://harrow@/postgres?host={self.root}&options=-csearch_path%3D{name}"

    def _run(self, program, *arguments):
        installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        path = installed[-1] if installed else shutil.which(program)
        assert path, "The tests need Postgres. Run: sudo apt-get install postgresql"
        command = [path, "--pgdata", self.root / "data", *arguments]
        user = SERVER_USER if os.getuid() == 0 else None
        subprocess.run(command, user=user, cwd=self.root, check=True, stdout=subprocess.DEVNULL)
