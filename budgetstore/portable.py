"""An error's fields as plain JSON data, and back, for task queues that do not use pickle."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum
from importlib import import_module
from typing import Any

import msgspec

_SCALARS: dict[str, type] = {"datetime": datetime, "timedelta": timedelta, "Decimal": Decimal}
_SEQUENCES: dict[str, Callable[[Any], object]] = {
    kind.__name__: kind for kind in (tuple, list, frozenset, set)
}


def flatten(value: object) -> Any:
    """Convert to JSON data. Scalars stay, and anything else becomes `[type name, content]`."""
    name = type(value).__name__
    if isinstance(value, Mapping):
        return ["dict", {str(key): flatten(each) for key, each in value.items()}]
    if isinstance(value, tuple | list | frozenset | set):
        return [name if name in _SEQUENCES else "tuple", [flatten(each) for each in value]]
    if name in _SCALARS:
        return [name, msgspec.to_builtins(value)]
    if _public(name) is type(value):
        if isinstance(value, Enum):
            return [name, value.value]
        if is_dataclass(value):
            given = {each.name: getattr(value, each.name) for each in fields(value) if each.init}
            return [name, flatten(given)]
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def rebuild(flat: Any) -> Any:
    """Undo `flatten`. A type that this version does not know is left as its content."""
    if not isinstance(flat, list):
        return flat
    name, content = flat
    if name == "dict":
        return {key: rebuild(each) for key, each in content.items()}
    if name in _SEQUENCES:
        return _SEQUENCES[name](map(rebuild, content))
    if name in _SCALARS:
        return msgspec.convert(content, _SCALARS[name])
    kind = _public(name)
    if kind is None:
        return rebuild(content)
    return kind(content) if issubclass(kind, Enum) else kind(**rebuild(content))


def _public(name: str) -> type | None:
    """The library's public record or enum of this name. Data can name no other class to build."""
    kind = getattr(import_module("budgetstore"), name, None)
    is_value = isinstance(kind, type) and (issubclass(kind, Enum) or is_dataclass(kind))
    return kind if is_value else None
