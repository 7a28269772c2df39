"""Scenes done and time left: one line that rewrites itself, or plain lines for a pipe or a log."""

import sys
import time
from datetime import timedelta


class Progress:
    def __init__(self, done: int, total: int) -> None:
        self.resumed_at, self.total, self.start = done, total, time.monotonic()
        self.show(done)

    def show(self, done: int) -> None:
        line = f"{done}/{self.total} scenes"
        if self.resumed_at < done < self.total:
            pace = (time.monotonic() - self.start) / (done - self.resumed_at)
            line += f", {timedelta(seconds=round(pace * (self.total - done)))} left"
        in_place = sys.stdout.isatty()
        print(line.ljust(48 * in_place), end="\r" if in_place else "\n", flush=True)
