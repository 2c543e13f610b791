"""Making an error tell the truth when the operation that it stops has already committed a part."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from budgetstore.errors import BudgetStoreError

_NOTHING_WRITTEN = re.compile(r",? (and|so) nothing was written")


@contextmanager
def explaining(done_so_far: Callable[[], str | None]) -> Iterator[None]:
    """If the body raises, add what has been committed and how to finish. The type is kept.

    `done_so_far` gives that sentence, or None if nothing has been committed yet.
    """
    try:
        yield
    except BaseException as error:
        done = done_so_far()
        if done and isinstance(error, BudgetStoreError):
            error.args = (f"{done}. The cause: {_NOTHING_WRITTEN.sub('', str(error))}",)
        elif done:
            error.add_note(done)
        raise


def reaped(count: int) -> str | None:
    return f"reaping closed {count:,} of the holds; reap again for the rest" if count else None
