"""Drives the async API from blocking code, so that each test is written once."""

import asyncio

from sqlalchemy.ext.asyncio import AsyncEngine

from budgetstore import AsyncBudget


class Driven:
    """An async object whose coroutines run to completion, and whose `with` is its `async with`."""

    def __init__(self, target, runner: asyncio.Runner):
        self._target = target
        self._runner = runner

    def __repr__(self):
        return repr(self._target)

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not callable(member):
            return self._outward(member)
        return lambda *arguments, **options: self._outward(
            member(*map(_inward, arguments), **{k: _inward(v) for k, v in options.items()})
        )

    def __enter__(self):
        return self._outward(self._target.__aenter__())

    def __exit__(self, *failure):
        return self._outward(self._target.__aexit__(*failure))

    def _outward(self, value):
        if asyncio.iscoroutine(value):
            value = self._runner.run(value)
        if isinstance(value, list):
            return [*map(self._outward, value)]
        if isinstance(value, AsyncBudget | AsyncEngine) or hasattr(value, "__aenter__"):
            return Driven(value, self._runner)
        return value


def _inward(value):
    if isinstance(value, list):
        return [*map(_inward, value)]
    return value._target if isinstance(value, Driven) else value
