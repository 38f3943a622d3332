"""Copies a pod's output to the stage's log, each line once, across reconnections and restarts."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from control_plane.executors.kubernetes.cluster import Cluster, ClusterError

log = logging.getLogger(__name__)

SILENCE_SECONDS = 60
PAUSE_SECONDS = 0.5


class LogCopy(threading.Thread):
    """Ends after one whole pass over the log of a pod that has finished."""

    def __init__(self, cluster: Cluster, pod: str, path: Path, max_mb: float, finished: Callable[[], bool]) -> None:
        super().__init__(name=f"log-{pod}", daemon=True)
        self._cluster = cluster
        self._pod = pod
        self._path = path
        self._max_bytes = int(max_mb * 2**20)
        # The timestamp of the last line copied, for whichever replica goes on.
        self._cursor = path.with_name(f".{path.name}.cursor")
        self._finished = finished
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def run(self) -> None:
        while True:
            last_pass = self._finished()
            try:
                self._copy()
            except (ClusterError, OSError) as error:
                log.debug("The log of %s was interrupted: %s", self._pod, error)
            if last_pass or self._cancelled.wait(PAUSE_SECONDS):
                return

    def _copy(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._cursor.touch()
        with self._path.open("ab", buffering=0) as output, self._cursor.open("r+b", buffering=0) as cursor:
            copied, room = cursor.read(), self._max_bytes - output.tell()
            if room <= 0:
                return
            query = {"container": "stage", "follow": "true", "timestamps": "true", "limitBytes": str(room)}
            if copied:
                query["sinceTime"] = copied.decode()
            for line in self._cluster.log_lines(self._pod, SILENCE_SECONDS, **query):
                if self._cancelled.is_set():
                    return
                # Timestamps have a fixed width. sinceTime is rounded down to a second, so some lines come again.
                timestamp, _, text = line.partition(b" ")
                if timestamp[:4].isdigit() and text and timestamp > copied:
                    output.write(text)
                    cursor.seek(0)
                    cursor.write(timestamp)
