"""Putting the figures that users need into the tables of docs/performance.md and the README."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "docs" / "performance.md", ROOT / "README.md")
COLUMNS = ("SQLite", "PostgreSQL")


def write(label: str, database: str, figure: str) -> None:
    """Fill in the database's cell in each row with this label, and update the label's sizes."""
    label_at_any_size = r"\d+(?:,\d{3})+".join(map(re.escape, re.split(r"\d+(?:,\d{3})+", label)))
    row = re.compile(rf"^\| {label_at_any_size} \|(.*)\|$", re.MULTILINE)
    if not row.search(PAGES[0].read_text(encoding="utf-8")):
        raise LookupError(f"{PAGES[0].name} has no row for {label!r}")

    def filled(found: re.Match[str]) -> str:
        cells = [cell.strip() for cell in found[1].split("|")]
        cells[COLUMNS.index(database)] = figure
        return f"| {' | '.join([label, *cells])} |"

    for page in PAGES:
        page.write_text(row.sub(filled, page.read_text(encoding="utf-8")), encoding="utf-8")
