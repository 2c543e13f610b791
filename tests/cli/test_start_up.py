"""Help is quick because it loads neither the store nor rich."""

import subprocess
import sys

SHOW_EVERY_HELP = """
import sys
from budgetstore.cli import main

for arguments in [[], *([name] for name in main.commands)]:
    main([*arguments, "--help"], standalone_mode=False)
print(sorted({"alembic", "rich", "sqlalchemy"} & sys.modules.keys()))
"""


def test_help_loads_nothing_heavy():
    printed = subprocess.check_output([sys.executable, "-c", SHOW_EVERY_HELP], text=True)
    assert "Spending caps in your own database" in printed
    assert printed.splitlines()[-1] == "[]", "see the docstring of budgetstore.cli"
