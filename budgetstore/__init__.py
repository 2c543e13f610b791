"""May this grant, tenant or agent spend this much right now?

The public names are listed in `budgetstore.exports`. They load on first use, because pytest and
Alembic import this package for its plugins and should not pay for the rest of it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from budgetstore.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Other lower-case names are submodules, which the import system finds.
        if name in ("__all__", "usd") or name[:1].isupper():
            exports = vars(import_module("budgetstore.exports"))
            if name == "__all__":
                return sorted(each for each in exports if each[0].isalpha())
            if name in exports:
                return globals().setdefault(name, exports[name])
        raise AttributeError(f"module 'budgetstore' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
