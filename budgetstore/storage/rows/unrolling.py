"""Functions written out column by column, as `dataclasses` writes an `__init__`.

A loop over a table's columns takes three times as long, for every row that is read or written.
Only the names in `models.py` and `state.py` get into their text, and never a value.
"""

from collections.abc import Callable, Iterable
from typing import Any


def function(signature: str, body: Iterable[str], **names: object) -> Callable[[Any], Any]:
    """`names` are the globals that its lines use."""
    source = "\n    ".join([f"def {signature}:", *body])
    scope: dict[str, Any] = dict(names)
    exec(compile(source, f"<budgetstore {signature}>", "exec"), scope)
    made: Callable[[Any], Any] = scope[signature.partition("(")[0]]
    return made
