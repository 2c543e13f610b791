"""The revisions, which form one line and are known by their place in it. Place 0 is the base."""

import pkgutil
from importlib import import_module

from budgetstore.errors import InvalidInputError
from budgetstore.migrations import versions
from budgetstore.values import checks

REVISIONS = {
    int(module.revision): module
    for module in (
        import_module(f"{versions.__name__}.{found.name}")
        for found in pkgutil.iter_modules(versions.__path__)
        if not found.ispkg
    )
}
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
