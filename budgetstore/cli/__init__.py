"""The `budgetstore` command. Each subcommand is a thin face on one library call.

`--help` imports every module of commands, so they leave SQLAlchemy and rich until a command runs:
they say `budgetstore.Name` where they use it, which loads the library then.
"""

from budgetstore.cli.app import main
from budgetstore.cli.commands import changes, credits, operators, plans, reads, spending

__all__ = ["changes", "credits", "main", "operators", "plans", "reads", "spending"]
