"""Wait for a state, never for a length of time."""

import asyncio
import time

PATIENCE = 60  # seconds, for what should take a moment: only a failing test waits this long


def wait_until(condition):
    for _ in _polls(condition):
        time.sleep(0.002)


async def until(condition):
    for _ in _polls(condition):
        await asyncio.sleep(0.002)


def _polls(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was still false after {PATIENCE} s.")
        yield
