"""Reading an export file into records. Every error names the line at fault."""

from collections.abc import Callable, Iterable
from typing import IO

from budgetstore.errors import InvalidExportError
from budgetstore.operations.damage import DAMAGE, describe
from budgetstore.operations.formats import export_format as fmt
from budgetstore.operations.formats.fields import RecordType
from budgetstore.storage.rows.tables import Record
from budgetstore.storage.transaction import CHUNK
from budgetstore.values import checks
from budgetstore.values.text.jsontext import from_json

_CHUNK_CHARACTERS = 4_000_000
# Both bounds are above the largest valid event. A parsed value can take 30 times the memory of its
# text, so a line's values are counted as well as its characters.
_MAX_LINE = 32_000_000  # characters
_MAX_VALUES = 3_000_000


class ExportReader:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self.line = 0  # the line number of the record that was read ahead
        self._number = 1
        self._characters = 0
        header = self._read()
        if header is None or header.get("format") != fmt.FORMAT:
            raise self.refusal("it does not begin with the header of a budgetstore export")
        version = header.get("version")
        if type(version) is not int:
            raise self.refusal(f"version must be a whole number, not {checks.shown(version)}")
        if version not in fmt.VERSIONS:
            raise self.refusal(
                f"its format version is {checks.shown(version)} and this library "
                f"reads versions 1 to {fmt.VERSION}; upgrade budgetstore"
            )
        self.record_types = fmt.VERSIONS[version]
        self._advance()

    def refusal(self, problem: str) -> InvalidExportError:
        return InvalidExportError(max(self.line, 1), problem)

    def chunk(self, kind: RecordType, check: Callable[[Record], object]) -> list[Record]:
        """Read and check the next records of this type. The list is empty after the last."""
        chunk: list[Record] = []
        self._characters = 0
        while self._type == kind.name:
            if self._next.get("kind") in fmt.UNSUPPORTED_KINDS:
                raise self.refusal(f"kind {self._next['kind']!r} uses unsupported composite state")
            try:
                record = kind.read(self._next)
                check(record)
            except DAMAGE as damage:
                raise self.refusal(describe(damage)) from None
            chunk.append(record)
            self._advance()
            if len(chunk) == CHUNK or self._characters > _CHUNK_CHARACTERS:
                break
        return chunk

    def require_end(self, missing: Iterable[str]) -> None:
        """Check the end of the file. `missing` describes the records that it should have had."""
        if self._type is None:
            raise self.refusal("type is missing")
        if self._type != "end":
            found = checks.shown(self._type)
            raise self.refusal(f"a record of type {found} is unknown or out of order")
        for problem in missing:
            raise self.refusal(problem)
        if self._read() is not None:
            raise self.refusal("it goes on after its end record")

    def _advance(self) -> None:
        record = self._read()
        self._number += 1
        if record is None:
            raise self.refusal("it is cut off here, with no end record")
        if record.get("n") != self._number:
            raise self.refusal(
                f"record {checks.shown(record.get('n'))} stands where {self._number} should; "
                "lines are missing, repeated or reordered"
            )
        del record["n"]
        self._type, self._next = record.pop("type", None), record

    def _read(self) -> Record | None:
        text = self._next_line()
        if not text:
            return None
        try:
            record = from_json(text)
        except (ValueError, RecursionError) as error:
            whole = text.endswith("\n")
            cause = "each line must be one whole object" if whole else "the file seems cut off"
            raise self.refusal(f"it is not valid JSON ({error}); {cause}") from None
        # Remove escaped backslashes first, so that a backslash followed by "u0000" is allowed.
        if r"\u0000" in text.replace(r"\\", ""):
            raise self.refusal("a string contains NUL, which neither database can store")
        if type(record) is not dict:
            raise self.refusal("it is not a JSON object")
        return record

    def _next_line(self) -> str:
        while text := self._stream.readline(_MAX_LINE + 1):
            self.line += 1
            self._characters += (length := len(text))
            if length > _MAX_LINE:
                raise self.refusal(f"it is longer than {_MAX_LINE:,} characters")
            if length > _MAX_VALUES and sum(map(text.count, ",[{")) > _MAX_VALUES:
                raise self.refusal(f"it has more than {_MAX_VALUES:,} values")
            if not text.isascii():
                text = text.removeprefix("\ufeff")
                try:
                    text.encode()
                except UnicodeEncodeError:
                    raise self.refusal("it is not UTF-8 text; save the file as UTF-8") from None
            if text and not text.isspace():
                break
        return text
