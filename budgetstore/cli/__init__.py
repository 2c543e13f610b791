"""The `budgetstore` command. Each subcommand is a thin wrapper around a library call.

To keep `--help` quick, the modules of commands must not import SQLAlchemy or rich at the top. They
write `budgetstore.Name` inside a function instead, which loads the library on first use.
"""

from budgetstore.cli.app import main
from budgetstore.cli.commands import (
    changes,
    console,
    credits,
    operators,
    plans,
    reads,
    resources,
    spending,
    statements,
)

__all__ = [
    "changes",
    "console",
    "credits",
    "main",
    "operators",
    "plans",
    "reads",
    "resources",
    "spending",
    "statements",
]
