"""In a window, renders run on a worker thread, and only the main thread may edit Blender's data."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

Result = TypeVar("Result")

# Seconds. A main thread silent for this long is waiting for the render to stop, as on quitting.
PATIENCE = 10.0

_waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()


def call(function: Callable[[], Result]) -> Result:
    """Run `function` on the main thread, and wait for its result or its exception."""
    if threading.current_thread() is threading.main_thread():
        return function()
    future: Future[Result] = Future()
    _waiting.append((function, future))
    wait([future], PATIENCE)
    return function() if future.cancel() else future.result()


def serve() -> None:
    """Run what other threads are waiting for. The extension's timer calls this."""
    while _waiting:
        function, future = _waiting.popleft()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
