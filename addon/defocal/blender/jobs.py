"""Long commands in other processes, with progress and cancel, for every panel that has one."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence

from ..errors import DefocalError
from . import processes, shot

_PROGRESS = re.compile(r"(?<![\w/.])(\d+)/(\d+)(?![\w/.])")


class Job:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        finish: Callable[[], str],
        digest: Callable[[], None],
    ) -> None:
        self.progress = 0.0
        self.message = "Starting"
        self.running, self.failed = True, False
        self._finish, self._error, self._cancelled = finish, "", False
        self._process = processes.start(command, environment)
        self._reader = threading.Thread(target=self._read, args=(digest,), daemon=True)
        self._reader.start()

    def cancel(self) -> None:
        """Safe at any moment: the commands write atomically, and resume."""
        self._cancelled = True
        self._process.terminate()

    def wait(self, seconds: float | None = None) -> None:
        self._reader.join(seconds)

    def poll(self) -> None:
        """On the main thread, since `finish` may edit Blender's data."""
        if not self.running or self._reader.is_alive():
            return
        self.running = False
        if self._cancelled:
            self.message = "Cancelled"
        elif self.failed or self._process.returncode:
            self.failed, self.message = True, self._error or self.message
        else:
            try:
                self.message = self._finish()
            except Exception as error:
                self.failed, self.message = True, shot.explain(error)

    def _read(self, digest: Callable[[], None]) -> None:
        assert self._process.stdout
        with self._process:
            for line in filter(None, map(str.strip, self._process.stdout)):
                match = _PROGRESS.search(line)
                if "error: " in line:
                    self._error = line.partition("error: ")[2]
                elif match and 0 < int(match[2]) >= int(match[1]):
                    self.progress, self.message = int(match[1]) / int(match[2]), line
                elif not self.progress:
                    self.message = line
        try:
            if not (self._process.returncode or self._cancelled):
                digest()
        except Exception as error:
            self.failed, self._error = True, shot.explain(error)


_jobs: dict[str, Job] = {}


def start(
    name: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    finish: Callable[[], str],
    digest: Callable[[], None] = lambda: None,
) -> None:
    """After a success, `digest` runs on the job's thread, then `finish` on the main one.

    `finish` returns what the panel then says.
    """
    if is_running(name):
        raise DefocalError("it is running already")
    _jobs[name] = Job(command, environment, finish, digest)


def find(name: str) -> Job | None:
    return _jobs.get(name)


def is_running(name: str) -> bool:
    return name in _jobs and _jobs[name].running


def poll() -> bool:
    """Finish the jobs that have ended. Says whether there is anything new to draw."""
    running = [job for job in _jobs.values() if job.running]
    for job in running:
        job.poll()
    return bool(running)


def cancel_all() -> None:
    while _jobs:
        _jobs.popitem()[1].cancel()
