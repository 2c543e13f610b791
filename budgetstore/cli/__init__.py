"""The `budgetstore` command. Each subcommand is a thin face on one library call."""

from budgetstore.cli import changes, maintenance, reads
from budgetstore.cli.app import main

__all__ = ["changes", "main", "maintenance", "reads"]
