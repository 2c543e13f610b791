"""The `file` and `progress` arguments that long operations take from their callers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from io import BufferedIOBase, RawIOBase
from os import PathLike
from pathlib import Path
from typing import IO, TypeVar

from budgetstore.errors import InvalidInputError, StorageError
from budgetstore.values import checks

T = TypeVar("T")
Progress = Callable[[int], object]  # is called with the number of events done since its last call
File = str | PathLike[str] | IO[str]
Opened = AbstractContextManager[IO[str]]


def checked_progress(given: Progress | None) -> Progress:
    if given is None:
        return lambda events: None
    if not callable(given):
        raise InvalidInputError("progress", f"must be a function, not {checks.shown(given)}")
    return given


class GivenFile:
    """A caller's path or stream. A retry can reopen a path, but cannot start a stream again."""

    def __init__(self, file: File, open_path: Callable[[Path], Opened]) -> None:
        self._file, self._open_path, self.stream_was_used = file, open_path, False
        self._is_path = is_path = isinstance(file, str | PathLike)
        if not is_path and (
            isinstance(file, BufferedIOBase | RawIOBase) or not hasattr(file, "readline")
        ):
            raise InvalidInputError(
                "file", f"must be a path or a text stream, not {checks.shown(file)}"
            )
        if getattr(file, "closed", False) or (is_path and "\0" in str(file)):
            raise InvalidInputError("file", "must not contain NUL" if is_path else "is closed")

    def open(self) -> Opened:
        if isinstance(self._file, str | PathLike):
            return self._open_path(Path(self._file))
        if self.stream_was_used:
            raise StorageError("the database failed midway through the stream; start it again")
        self.stream_was_used = True
        return nullcontext(self._file)

    def use(self, action: Callable[..., T], *arguments: object) -> T:
        """Run an action on the file, and raise its I/O errors as InvalidInputError about `file`."""
        try:
            return action(*arguments)
        except OSError as error:
            name = repr(str(self._file)) if self._is_path else "stream"
            raise InvalidInputError("file", f"{name} failed: {error.strerror or error}") from error
        except UnicodeError as error:
            raise InvalidInputError("file", f"must be opened as UTF-8 ({error})") from error
