"""A type checker accepts the docs' examples, and rejects the commonest mistakes."""

import subprocess
import sys
from typing import get_args

import pytest

from budgetstore import Per, Period
from tests.docs.test_pages import BLOCK, PAGES, ROOT, blocks_of, text_of

pytestmark = pytest.mark.slow  # mypy has to read all of SQLAlchemy

# A page may `await` and `async with` outside a function, as a notebook does. Frameworks and SDKs
# are left unread, since they would take most of the time.
SETTINGS = f"""
[mypy]
mypy_path = {ROOT}
cache_dir = /dev/null
follow_imports = skip
namespace_packages = False
ignore_missing_imports = True
check_untyped_defs = True
allow_redefinition = True
disable_error_code = top-level-await, syntax

[mypy-budgetstore.*,sqlalchemy.*]
follow_imports = silent
"""

# mypy reports each of these comments that is not needed, so each line must be a mistake.
MISTAKES = """
# mypy: warn-unused-ignores, disallow-any-generics
from urllib.parse import urlsplit

from budgetstore import AsyncBudgetStore, BudgetStore, Consume, Grant, Hold, Limit, Period

def blocking(store: BudgetStore, grant: Grant) -> None:
    budget = store.budget("acme")
    with store.spend(grant, "a") as on_grant:
        on_grant.commit({"cost": 5})  # type: ignore[arg-type]
        on_grant.report({"cost": 5})  # type: ignore[arg-type]
    with budget.spend({"cost": 5}) as on_budget:
        on_budget.commit(5)  # type: ignore[arg-type]
    budget.reserve({"cost": 5}).report(5)  # type: ignore[arg-type]
    of_either_kind: list[Hold] = [on_grant, on_budget]
    store.attach("id").commit(5)
    store.attach("id").commit({"cost": 5})

    Limit(5, per=Period.MONTH)
    Limit(5, per="monthly")  # type: ignore[arg-type]
    budget.top_up("cost", 5, request_id="a", per="monthly")  # type: ignore[arg-type]
    budget.history("cost", per="monthly")  # type: ignore[arg-type]

    Consume(urlsplit("/acme"), {"cost": 5})  # type: ignore[arg-type]
    store.spend(grant, "a", budget=urlsplit("/acme"))  # type: ignore[arg-type]

async def awaited(store: AsyncBudgetStore, grant: Grant) -> None:
    async with store.spend(grant, "a") as on_grant:
        await on_grant.commit(5)
        await on_grant.commit({"cost": 5})  # type: ignore[arg-type]
    on_budget = await store.budget("acme").spend({"cost": 5})
    await on_budget.commit({"cost": 5})
    await on_budget.commit(5)  # type: ignore[arg-type]
"""


def code_of(page):
    """The page with all but its Python blanked out, so that line numbers stay the same."""
    text, code = text_of(page), ""
    for block in BLOCK.finditer(text):
        if block[2] == "python":
            code += "\n" * (text.count("\n", 0, block.start(3)) - code.count("\n")) + block[3]
    return code


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    (folder / "mypy.ini").write_text(SETTINGS)
    (folder / "mistakes.py").write_text(MISTAKES)
    for page in PAGES:
        (folder / module_of(page)).write_text(code_of(page), encoding="utf-8")
    command = [sys.executable, "-m", "mypy", "."]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode in (0, 1) and "source files" in result.stdout, result
    errors = [line for line in result.stdout.splitlines() if ": error:" in line]
    return lambda module: "\n".join(line for line in errors if line.startswith(module))


def module_of(page):
    return f"page_{page.stem.replace('-', '_')}.py"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page, "python")], ids=lambda page: page.name
)
def test_a_pages_examples_type_check(page, complaints):
    assert not (found := complaints(module_of(page))), found


def test_every_period_can_be_written_as_text():
    assert {*get_args(get_args(Per)[1])} == {*Period}


def test_each_mistake_is_caught(complaints):
    assert not (found := complaints("mistakes.py")), found
