import subprocess
import sys

import pytest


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


def test_revisions_do_not_import_the_models():
    modules = run_python("import budgetstore.migrations.history, sys\nprint(*sys.modules)")
    assert "budgetstore.migrations.versions.r0001_grants" in modules
    assert "budgetstore.models" not in modules
    assert "budgetstore.storage" not in modules
