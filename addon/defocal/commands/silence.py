"""Keeps libraries' own messages out of a command's output."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TextIO


@contextmanager
def libraries_silenced() -> Iterator[TextIO]:
    """Drop what libraries print about a damaged file, since the error says it in one line.

    C code writes to descriptor 2, and OpenEXR also to `sys.stdout`; the real one is yielded.
    """
    with ExitStack() as stack:
        real = stack.enter_context(os.fdopen(os.dup(2), "w", 1, errors="backslashreplace"))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(real))
        stack.callback(os.dup2, real.fileno(), 2)
        nowhere, out = stack.enter_context(Path(os.devnull).open("w")), sys.stdout
        os.dup2(nowhere.fileno(), 2)
        with redirect_stdout(nowhere):
            yield out
