"""The frozen PostgreSQL functions that this version's code calls."""

from importlib.resources import files

from budgetstore.migrations import versions
from budgetstore.migrations.history import REVISIONS, name_of
from budgetstore.migrations.versions.toolkit.functions import Scripts, read_scripts


def every_revisions_scripts() -> list[Scripts]:
    """Oldest first. A revision that changes no function has no scripts."""
    names = map(name_of, sorted(REVISIONS))
    frozen = (name for name in names if (files(versions) / f"r{name}/functions.sql").is_file())
    return [*map(read_scripts, frozen)]


def newest_scripts() -> Scripts:
    return every_revisions_scripts()[-1]
