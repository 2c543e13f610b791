"""The checked arguments of `snapshots`: which budgets to list."""

import re
from dataclasses import dataclass

from budgetstore.errors import InvalidInputError
from budgetstore.values import checks
from budgetstore.values.paths import BudgetRef, Place, place_for


@dataclass(frozen=True)
class Search:
    top: Place | None
    depth: int | None
    # For each character that a name must have in a row, its forms in upper and lower case. Neither
    # database folds the case of letters beyond ASCII in the store's columns.
    letters: tuple[str, ...]

    @property
    def pattern(self) -> str:
        """A regular expression for `letters`, which Python and PostgreSQL read alike."""
        return "".join(f"[{forms}]" if forms[1:] else re.escape(forms) for forms in self.letters)


def checked_search(budget: BudgetRef | None, depth: int | None, text: str | None) -> Search:
    if depth is not None and not 1 <= checks.count("depth", depth) <= checks.MAX_DEPTH:
        raise InvalidInputError("depth", f"must be from 1, for roots, to {checks.MAX_DEPTH}")
    wanted = "" if text is None or text == "" else checks.text("search", text)
    top = None if budget is None else place_for("budget", budget)
    return Search(top, depth, tuple(map(_in_any_case, wanted)))


def _in_any_case(letter: str) -> str:
    forms = {letter, letter.lower(), letter.upper(), letter.title(), letter.upper().lower()}
    forms |= {_IRREGULAR.get(form, "") for form in forms}
    return "".join(sorted(form for form in forms if len(form) == 1))


# Forms that changing the case of the usual letter never gives, such as the Greek final sigma.
_IRREGULAR = {"\u03c3": "\u03c2", "\u00df": "\u1e9e", "i": "\u0130", "\u0130": "i", "I": "\u0131"}
