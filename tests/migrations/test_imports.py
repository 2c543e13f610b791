import subprocess
import sys

import pytest

from budgetstore.migrations.history import REVISIONS


def run_python(source):
    finished = subprocess.run(
        [sys.executable, "-W", "error", "-c", source], capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.split()


@pytest.mark.parametrize(
    "imports",
    [
        "import alembic, budgetstore.migrations",
        "import budgetstore.migrations, alembic",
        "from budgetstore.migrations import upgrade",
    ],
)
def test_the_plugin_registers_in_any_import_order(imports):
    plugins = run_python(
        f"{imports}\nfrom alembic.runtime import plugins\nprint(*plugins._all_plugins)"
    )
    assert "alembic.autogenerate.budgetstore" in plugins


def test_importing_alembic_loads_the_plugin_and_nothing_more_of_ours():
    modules = run_python("import alembic, sys\nprint(*sys.modules)")
    assert {name for name in modules if name.startswith("budgetstore")} == {
        "budgetstore",
        "budgetstore.migrations",
        "budgetstore.migrations.autogenerate",
    }


def test_revisions_import_nothing_that_changes_after_they_ship():
    imports = "".join(f"import {module.__name__}\n" for module in REVISIONS.values())
    modules = run_python(f"{imports}import sys\nprint(*sys.modules)")
    assert "budgetstore.migrations.versions.r0001_grants" in modules
    ours = {name for name in modules if name.startswith("budgetstore.") and "versions" not in name}
    assert ours == {
        "budgetstore.errors",
        "budgetstore.migrations",
        "budgetstore.migrations.autogenerate",
        "budgetstore.portable",
        "budgetstore.vocabulary",
    }


def test_importing_the_store_does_not_import_alembic():
    assert "alembic" not in run_python("import budgetstore.exports, sys\nprint(*sys.modules)")
