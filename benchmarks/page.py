"""Putting the figures that users need into the tables of docs/performance.md and the README."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "docs" / "performance.md", ROOT / "README.md")
COLUMNS = ("SQLite", "PostgreSQL")


def write(label: str, database: str, figure: str) -> None:
    """Fill in the database's cell in each row that begins with `label`."""
    start = f"| {label} |"
    if start not in PAGES[0].read_text(encoding="utf-8"):
        raise LookupError(f"{PAGES[0].name} has no row for {label!r}")

    def filled(line: str) -> str:
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        cells[1 + COLUMNS.index(database)] = figure
        return f"| {' | '.join(cells)} |"

    for page in PAGES:
        lines = page.read_text(encoding="utf-8").split("\n")
        lines = [filled(line) if line.startswith(start) else line for line in lines]
        page.write_text("\n".join(lines), encoding="utf-8")
