"""Finding an interrupt, such as Ctrl-C or a job's time limit, that a library has hidden.

An interrupt can stop SQLAlchemy or a driver at any line. Their cleanup then often fails, and the
error from the cleanup replaces the interrupt, which survives only as that error's `__context__`.
"""

import sys
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb
from types import FrameType


def find(error: BaseException | None, older: BaseException | None) -> BaseException | None:
    """Return the interrupt that `error` is or has replaced, if there is one.

    `older` is the exception that was being handled when the work began. The search stops there,
    since a caller may well use the store in its own `except KeyboardInterrupt:`.
    """
    interrupt = None
    while error is not None and error is not older:
        # Drivers cancel their own tasks and close their own generators.
        is_routine = isinstance(error, Exception | CancelledError | GeneratorExit)
        if not is_routine or _came_from_a_signal_handler(error):
            interrupt = error  # look further, as SQLAlchemy's wrapper copies the traceback
        error = error.__context__
    return interrupt


@contextmanager
def ignoring_errors(*kinds: type[Exception]) -> Iterator[None]:
    """Like `contextlib.suppress`, except that an interrupt is raised whatever its class."""
    older = sys.exception()
    try:
        yield
    except kinds as error:
        if interrupt := find(error, older):
            raise interrupt from None


def _came_from_a_signal_handler(error: BaseException) -> bool:
    """A time limit can have any class, but Python passes its handler the interrupted frame."""
    for frame, _ in walk_tb(error.__traceback__):
        code = frame.f_code
        for name in code.co_varnames[: code.co_argcount + 1]:  # one more, for `*args`
            value = frame.f_locals.get(name)
            for argument in value if type(value) is tuple else (value,):
                if type(argument) is FrameType and argument is frame.f_back:
                    return True
    return False
