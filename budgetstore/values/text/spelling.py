"""Finding resource names that differ only in case, spacing or a plural ending."""

import re
from functools import lru_cache

_SPACING = re.compile(r"[\s_-]+")
_SPACING_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\s_-]+(?=\d)")  # "gpt-4-1" is not "gpt-41"
_SHORTEST_WORD = 2  # "ms" is not the plural of "m"


class ExactNames(dict[str, int]):
    """Amounts whose resource names the library chose, so they skip the misspelling check."""


def _forms(name: str) -> set[str]:
    """The name without case or spacing, and each singular that it could be the plural of."""
    plain = _SPACING.sub("", _SPACING_BETWEEN_DIGITS.sub("\0", name.casefold()))
    singulars = [plain.removesuffix("s")]
    if plain.endswith(("ses", "xes", "zes", "ches", "shes", "oes")):
        singulars.append(plain[:-2])
    if plain.endswith("ies"):
        singulars.append(plain[:-3] + "y")
    return {plain, *(each for each in singulars if len(each) >= _SHORTEST_WORD)}


@lru_cache(maxsize=1024)
def near_misses(asked: tuple[str, ...], known: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Each name in `asked` that is not known, paired with each known name that it resembles."""
    by_form: dict[str, set[str]] = {}
    for name in known:
        for form in _forms(name):
            by_form.setdefault(form, set()).add(name)
    pairs = {
        (name, meant)
        for name in set(asked).difference(known)
        for form in _forms(name)
        for meant in by_form.get(form, ())
    }
    return tuple(sorted(pairs))
