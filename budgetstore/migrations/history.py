"""The revisions by number. They form a single line, and number 0 is a database with no tables."""

import pkgutil
from importlib import import_module

from budgetstore.errors import InvalidInputError
from budgetstore.migrations import versions
from budgetstore.values import checks

_MODULES = [
    import_module(f"{versions.__name__}.{found.name}")
    for found in pkgutil.iter_modules(versions.__path__)
    if not found.ispkg  # a folder holds a revision's parts, or the toolkit
]
REVISIONS = {int(module.revision): module for module in _MODULES}
BASE = 0
HEAD = max(REVISIONS)


def name_of(number: int) -> str:
    return f"{number:04}"


def number_of(revision: object, argument: str) -> int:
    known = {"base": BASE, **{name_of(number): number for number in REVISIONS}, "head": HEAD}
    if not isinstance(revision, str) or revision not in known:
        choices = ", ".join(map(repr, known))
        raise InvalidInputError(argument, f"must be one of {choices}, not {checks.shown(revision)}")
    return known[revision]
