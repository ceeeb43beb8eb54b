"""Waiting for a device in a way that Ctrl-C can end.

Python handles a signal only between calls into C. So the main thread hands a call that may block to a
worker, and waits for that. After Ctrl-C the call runs on to its end, with the device's lock held, and so
leaves the device as sound as ever. The next use of the device waits for it, and can be interrupted too.
"""

import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_Jobs = queue.SimpleQueue[Callable[[], None]]

_idle_workers: list[_Jobs] = []
os.register_at_fork(after_in_child=_idle_workers.clear)


def _work(jobs: _Jobs) -> None:
    while True:
        jobs.get()()


def _worker() -> _Jobs | None:
    if _idle_workers:
        return _idle_workers.pop()
    jobs = _Jobs()
    try:
        threading.Thread(target=_work, args=(jobs,), name="treadle wait", daemon=True).start()
    except RuntimeError:  # The interpreter is shutting down, or is out of threads.
        return None
    return jobs


def interruptibly(context: Any, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """`function(*arguments)`, which takes the context's lock itself. The arguments live until it returns."""
    is_main = threading.current_thread() is threading.main_thread() and threading.main_thread().is_alive()
    if not is_main or context._lock._is_owned():
        return function(*arguments)
    with context:  # An interrupted call may still be running, and workers must not pile up behind it.
        jobs = _worker()
    if jobs is None:
        return function(*arguments)
    outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()

    def job() -> None:
        try:
            result = function(*arguments), None
        except BaseException as error:
            result = None, error  # type: ignore[assignment]
        _idle_workers.append(jobs)
        outcome.put(result)

    jobs.put(job)
    value, error = outcome.get()
    if error is not None:
        raise error
    return value  # type: ignore[no-any-return]


def counted(function: Callable[..., _Result], name: str, *arguments: Any) -> _Result:
    """For a `call` or `call_many` that waits for a count, since its result's shape depends on the data."""
    device = next((x._device for x in arguments if hasattr(x, "_device")), None)
    return (
        interruptibly(device._context, function, name, *arguments) if device else function(name, *arguments)
    )
