"""Writing CSV that a spreadsheet opens as it is meant: in UTF-8, with no text run as a formula."""

import csv
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path

from budgetstore.operations.files_and_progress import File, GivenFile, Opened
from budgetstore.values.text.printing import printable
from budgetstore.values.units import Resource

# A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes
# first. A leading apostrophe is listed too, since the spreadsheet would otherwise hide it.
_NOT_TEXT = (*"=+-@\uff1d\uff0b\uff0d\uff20", "'")
# Control characters, which a terminal would obey. Tabs and line breaks are left as they are.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def write(file: File, rows: Callable[[], Iterable[Iterable[object]]]) -> None:
    given = GivenFile(file, _open)

    def write_all() -> None:
        with given.open() as stream:
            csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC).writerows(rows())

    given.use(write_all)


def _open(path: Path) -> Opened:
    # Excel recognises UTF-8 only by the byte order mark, and pandas ignores that mark.
    return path.open("w", encoding="utf-8-sig", newline="")


def text(users_text: str) -> str:
    shown = _CONTROLS.sub(lambda found: printable(found[0]), users_text)
    return f"'{shown}" if users_text.lstrip().startswith(_NOT_TEXT) else shown


def decimal(unit: Resource, amount: int) -> Decimal:
    """An amount in whole units."""
    return _PlainDecimal(unit.to_decimal(amount))


class _PlainDecimal(Decimal):
    """A number that the csv module writes unquoted, and as 0.000000001 rather than 1E-9."""

    def __str__(self) -> str:
        return f"{self:f}"
