"""The example project's own tests, run as its authors would run them."""

import os
import subprocess
import sys

from budgetstore.testing.postgres import URL_VARIABLE
from tests.example_app.serving import EXAMPLES


def test_its_rollback_fixture_works_on_the_database_that_the_flag_names(request, budgetstore_db):
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    if budgetstore_db == "postgresql":
        variables[URL_VARIABLE] = request.getfixturevalue("budgetstore_postgres").url
    options = ["-v", "-pbudgetstore", "-pno:cacheprovider", f"--budgetstore-db={budgetstore_db}"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=EXAMPLES / "tested_project",
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count(f"[{budgetstore_db}] PASSED") == 4
