"""PostgreSQL's text form of an array of rows, which the server parses far faster than JSON."""

from collections.abc import Iterable

from budgetstore.storage.rows.tables import Row


def array_of(rows: Iterable[Row]) -> str:
    r"""`[("a", 1, None)]` becomes `{"(\"a\",1,)"}`. The values are texts, integers or booleans."""
    elements = []
    for row in rows:
        fields = ""
        for value in row:
            if value is None:
                fields += ","
            elif not isinstance(value, str):
                fields += f",{value}"
            else:
                # A text is quoted as a field of its row, and the row again as an array element.
                # So each quote or backslash is doubled, and then both of the pair are escaped.
                escaped = value.replace("\\", r"\\\\").replace('"', r"\"\"")
                fields += rf",\"{escaped}\""
        elements.append(f'"({fields[1:]})"')
    return f"{{{','.join(elements)}}}"
