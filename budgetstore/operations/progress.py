"""What long operations take from their callers: a file, and somewhere to report progress."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from io import BufferedIOBase, RawIOBase
from os import PathLike
from pathlib import Path
from typing import IO

from budgetstore.errors import InvalidInputError, StorageError
from budgetstore.values import checks

Progress = Callable[[int], object]  # told how many more events have been dealt with
File = str | PathLike[str] | IO[str]
Opened = AbstractContextManager[IO[str]]


def silent(events: int) -> None:
    pass


def opener(file: File, open_path: Callable[[Path], Opened]) -> Callable[[], Opened]:
    """Opens the file for each attempt. A path can be started again, and a stream cannot."""
    is_path = isinstance(file, str | PathLike)
    if not is_path and (
        isinstance(file, BufferedIOBase | RawIOBase) or not hasattr(file, "readline")
    ):
        raise InvalidInputError(
            "file", f"must be a path or a text stream, not {checks.shown(file)}"
        )
    if getattr(file, "closed", False) or (is_path and "\0" in str(file)):
        raise InvalidInputError("file", "must not contain NUL" if is_path else "is closed")
    started = False

    @contextmanager
    def opened() -> Iterator[IO[str]]:
        nonlocal started
        if started and not is_path:
            raise StorageError("the database failed midway through the stream; start it again")
        started = True
        try:
            source = (
                open_path(Path(file)) if isinstance(file, str | PathLike) else nullcontext(file)
            )
            with source as stream:
                yield stream
        except OSError as error:
            name = repr(str(file)) if is_path else "stream"
            raise InvalidInputError("file", f"{name} failed: {error.strerror or error}") from error
        except UnicodeError as error:
            raise InvalidInputError("file", f"must be opened as UTF-8 ({error})") from error

    return opened
