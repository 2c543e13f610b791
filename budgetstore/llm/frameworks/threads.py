"""Keeping work that a block hands to another thread inside that block, as asyncio does for tasks.

DSPy and litellm run calls in thread pools without the caller's context. Only the payer is carried.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import MethodType
from typing import Any

from budgetstore.llm import payers
from budgetstore.llm.frameworks.patches import Function, Patch


def _paid_by(payer: payers.Payer | None, work: Function, /, *arguments: Any, **options: Any) -> Any:
    outer = payers.current.set(payer)
    try:
        return work(*arguments, **options)
    finally:
        payers.current.reset(outer)


def _submit(
    submit: Function, pool: ThreadPoolExecutor, work: Function, /, *arguments: Any, **options: Any
) -> Any:
    if type(pool).__name__ != "InterpreterPoolExecutor":  # which would have to pickle the payer
        work = partial(_paid_by, payers.current.get(), work)
    # The pool may start a thread now. That thread will serve other callers too, so it has no payer.
    return _paid_by(None, submit, pool, work, *arguments, **options)


def _start(start: Function, thread: threading.Thread) -> None:
    payer, run = payers.current.get(), thread.run

    def run_in_the_block(thread: threading.Thread) -> None:
        vars(thread).pop("run", None)  # or the thread would refer to itself, and be freed late
        _paid_by(payer, run)

    vars(thread)["run"] = MethodType(run_in_the_block, thread)  # Sentry needs it to be a method
    start(thread)


PATCHES = (
    Patch("concurrent.futures.thread", "ThreadPoolExecutor.submit", _submit),
    Patch("threading", "Thread.start", _start),
)
