"""What the handles in `api/` and `leases/` share for use in `with` and `async with`."""

import logging
from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager
from typing import Any, NoReturn, TypeVar

logger = logging.getLogger("budgetstore")
H = TypeVar("H", bound=AbstractAsyncContextManager[Any, None])


class PendingHold(Coroutine[Any, Any, H]):
    """What an async `spend` returns. Await it to get the hold, or enter it with `async with`."""

    def __init__(self, admit: Coroutine[Any, Any, H]) -> None:
        self._admit = admit

    def send(self, value: Any) -> Any:
        return self._admit.send(value)

    def throw(self, *error: Any) -> Any:
        return self._admit.throw(*error)

    def close(self) -> None:
        self._admit.close()

    def __await__(self) -> Generator[Any, None, H]:
        return self._admit.__await__()

    def __enter__(self) -> NoReturn:
        self.close()
        raise TypeError("a hold from an async store is entered with `async with`")

    def __exit__(self, *_: object) -> None: ...

    async def __aenter__(self) -> H:
        self._hold = await self._admit
        await self._hold.__aenter__()
        return self._hold

    async def __aexit__(self, *exception: Any) -> None:
        await self._hold.__aexit__(*exception)


def settle_without_masking(
    settle: Callable[[], object], failure: BaseException | None, hold_id: str | None = None
) -> None:
    """Call `settle` at the end of a `with`, whose body may have raised `failure`.

    If both fail, the caller must see the body's error, so the second is logged and noted on it.
    """
    try:
        settle()
    except Exception as error:
        if failure is None:
            raise
        which = f" hold {hold_id!r}" if hold_id else ""
        logger.error("settling%s raised %r", which, error)
        failure.add_note(f"Settling{which} then raised {error!r}")
