"""PostgreSQL's text form of an array of rows, which the server parses far faster than JSON."""

from collections.abc import Iterable

from budgetstore.storage.rows.tables import Row

# A text is quoted as a field of its row, and that row is quoted again as an element of the array.
_QUOTE, _BACKSLASH = '\\"', "\\\\"


def array_of(rows: Iterable[Row]) -> str:
    """`[("a", 1, None)]` becomes `{"(\\"a\\",1,)"}`. The values are texts, integers or booleans."""
    elements = []
    for row in rows:
        fields = []
        for value in row:
            if value is None:
                fields.append("")
            elif isinstance(value, str):
                text = value.replace("\\", _BACKSLASH * 2).replace('"', _QUOTE * 2)
                fields.append(f"{_QUOTE}{text}{_QUOTE}")
            else:
                fields.append(str(value))
        elements.append(f'"({",".join(fields)})"')
    return f"{{{','.join(elements)}}}"
