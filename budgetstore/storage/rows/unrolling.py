"""Generates a function with one line for each column, as `dataclasses` generates an `__init__`.

Listings, `verify` and import convert so many rows that a loop over the columns made them a fifth
slower. The generated text holds names from `models.py` and `state.py`, and never a user's value.
"""

from collections.abc import Callable, Iterable
from typing import Any


def function(signature: str, body: Iterable[str], **names: object) -> Callable[[Any], Any]:
    """Compile a function from the lines of its body. `names` are the globals that they use."""
    source = "\n    ".join([f"def {signature}:", *body])
    scope: dict[str, Any] = dict(names)
    exec(compile(source, f"<budgetstore {signature}>", "exec"), scope)
    made: Callable[[Any], Any] = scope[signature.partition("(")[0]]
    return made
