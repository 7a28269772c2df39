"""Keeps libraries' own messages out of a command's output."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TextIO


@contextmanager
def silenced(descriptor: int) -> Iterator[None]:
    """Drop all that is written to a file descriptor, by C code too."""
    saved = os.dup(descriptor)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


@contextmanager
def libraries_silenced() -> Iterator[TextIO]:
    """Drop what libraries print about a damaged file, since the error says it in one line.

    C code writes to descriptor 2, and OpenEXR also to `sys.stdout`; the real one is yielded.
    """
    with ExitStack() as stack:
        real = stack.enter_context(os.fdopen(os.dup(2), "w", 1, errors="backslashreplace"))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(real))
        stack.enter_context(silenced(2))
        nowhere, out = stack.enter_context(Path(os.devnull).open("w")), sys.stdout
        with redirect_stdout(nowhere):
            yield out
