"""Reading an export file into rows, and saying on which line it goes wrong."""

from collections.abc import Callable, Iterator
from typing import IO, Any

from budgetstore.errors import InvalidExportError
from budgetstore.operations import export_format as fmt
from budgetstore.operations.rebuild import DAMAGE, described
from budgetstore.storage.rows import Row
from budgetstore.storage.transaction import CHUNK
from budgetstore.values import checks
from budgetstore.values.jsontext import from_json

_CHUNK_CHARACTERS = 4_000_000


class ExportReader:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self.line = 0  # of the record that is next
        self._number = 1
        self._characters = 0
        header = self._read()
        if header is None or header.get("format") != fmt.FORMAT:
            raise self.refusal("it does not begin with the header of a budgetstore export")
        if header.get("version") != fmt.VERSION or type(header["version"]) is not int:
            raise self.refusal(
                f"its format version is {checks.shown(header.get('version'))} and this library "
                f"reads version {fmt.VERSION}; upgrade budgetstore"
            )
        self._next = self._numbered()

    def refusal(self, problem: str) -> InvalidExportError:
        return InvalidExportError(max(self.line, 1), problem)

    def chunk(self, kind: fmt.RecordType, check: Callable[[Row], str | None]) -> list[Row]:
        """The next checked rows of this kind, or none once they are all read."""
        chunk: list[Row] = []
        self._characters = 0
        while self._next.get("type") == kind.name:
            if self._next.get("kind") in fmt.UNSUPPORTED_KINDS:
                raise self.refusal(f"kind {self._next['kind']!r} uses unsupported composite state")
            try:
                row = kind.row(self._next)
                problem = check(row)
            except DAMAGE as damage:
                problem = described(damage)
            if problem is not None:
                raise self.refusal(problem)
            chunk.append(row)
            self._next = self._numbered()
            if len(chunk) == CHUNK or self._characters > _CHUNK_CHARACTERS:
                break
        return chunk

    def finish(self) -> None:
        if self._next.get("type") != "end":
            found = checks.shown(self._next.get("type"))
            raise self.refusal(f"a record of type {found} is unknown or out of order")

    def require_nothing_more(self) -> None:
        if self._read() is not None:
            raise self.refusal("it goes on after its end record")

    def _numbered(self) -> dict[str, Any]:
        record = self._read()
        self._number += 1
        if record is None:
            raise self.refusal("it is cut off here, with no end record")
        if record.get("n") != self._number:
            raise self.refusal(
                f"record {checks.shown(record.get('n'))} stands where {self._number} should; "
                "lines are missing, repeated or reordered"
            )
        return record

    def _read(self) -> dict[str, Any] | None:
        for text in self._lines():
            try:
                record = from_json(text)
                if "\\u0000" in text:  # which neither database can store
                    _refuse_nul(record)
            except (ValueError, RecursionError) as error:
                cut = "" if text.endswith("\n") else ", so the file seems cut off"
                raise self.refusal(f"it is not valid JSON{cut} ({error})") from None
            if not isinstance(record, dict):
                raise self.refusal("it is not a JSON object")
            return record
        return None

    def _lines(self) -> Iterator[str]:
        while text := self._stream.readline(fmt.MAX_LINE + 1):
            self.line += 1
            self._characters += len(text)
            if len(text) > fmt.MAX_LINE:
                raise self.refusal(f"it is longer than {fmt.MAX_LINE:,} characters")
            if not text.isascii():
                text = text.removeprefix("\ufeff")
                try:
                    text.encode()
                except UnicodeEncodeError:
                    raise self.refusal("it is not UTF-8 text; save the file as UTF-8") from None
            if text.strip():
                yield text


def _refuse_nul(value: object) -> None:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("a string contains NUL")
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for each in value:
            _refuse_nul(each)
