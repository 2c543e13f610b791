"""The frameworks that send model calls without httpx."""

from contextlib import ExitStack


def install() -> ExitStack:
    """Called by the first `instrument`. Closing the result undoes what this did."""
    return ExitStack()
