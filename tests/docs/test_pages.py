"""Every example in the README and the docs runs, and the references are complete."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import make_url

import budgetstore
from budgetstore.cli import main
from budgetstore.llm.loopback import Loopback

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- needs: postgresql -->\n+)?```(\w+)\n(.*?)```", re.DOTALL)

# Runs the blocks in one namespace and on one event loop, as a notebook would.
RUNNER = """
import ast, asyncio, inspect, sys
with asyncio.Runner() as runner:
    for number, block in enumerate(sys.argv[1:], 1):
        code = compile(block, f"<block {number}>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(result := eval(code, globals())):
            runner.run(result)
"""


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page, language):
    return [code for _, kind, code in BLOCK.findall(text_of(page)) if kind == language]


def pages_with(language):
    for page in PAGES:
        if page.name != "testing.md" and blocks_of(page, language):
            needs = any(need for need, kind, _ in BLOCK.findall(text_of(page)) if kind == language)
            database = pytest.mark.budgetstore_db("postgresql" if needs else "sqlite")
            yield pytest.param(page, id=page.name, marks=database)


@pytest.fixture(scope="module")
def provider():
    with Loopback() as server:
        yield server


@pytest.fixture
def run(page, provider, budget_url, request, tmp_path):
    url = (
        request.getfixturevalue("pgbouncer")(budget_url) if "pgbouncer" in page.name else budget_url
    )
    plain = make_url(url).set(drivername=make_url(url).get_backend_name())
    environment = os.environ | {
        "DATABASE_URL": plain.render_as_string(hide_password=False),
        "OPENAI_API_KEY": "unused",
        "OPENAI_BASE_URL": provider.url,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
    return lambda *command: subprocess.run(command, **options)


@pytest.mark.parametrize("page", [*pages_with("python")])
def test_python_examples_run(page, run):
    result = run(sys.executable, "-c", RUNNER, *blocks_of(page, "python"))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", [*pages_with("bash")])
def test_shell_examples_run(page, run):
    result = run("bash", "-euxc", "\n".join(blocks_of(page, "bash")))
    assert result.returncode == 0, result.stderr


def test_the_testing_pages_examples_pass(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    blocks = blocks_of(ROOT / "docs" / "testing.md", "python")
    pytester.makepyfile(**{f"test_{number}": block for number, block in enumerate(blocks)})
    assert pytester.runpytest_subprocess("-pbudgetstore").ret == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_money_is_always_cost_and_never_a_bare_number(page):
    bare = r'"cents"|(?:"cost": (?:\w+\()?(?<!usd\()|price=)[1-9]|cost=[1-9][\d_]*[/ \n]'
    assert re.findall(bare, text_of(page)) == []


def test_the_reference_names_every_export_and_call():
    handles = (budgetstore.BudgetStore, budgetstore.AsyncBudget, budgetstore.Hold)
    calls = [name for handle in handles for name in dir(handle) if not name.startswith("_")]
    words = set(re.findall(r"\w+", text_of(ROOT / "docs" / "reference.md")))
    assert {*budgetstore.__all__, *calls} - words == set()


def test_the_command_reference_names_every_command_and_option():
    words = set(re.findall(r"[\w-]+", text_of(ROOT / "docs" / "commands.md")))
    options = {o for c in main.commands.values() for p in c.params for o in p.opts if "--" in o}
    assert {*main.commands, *options} - words == set()


def test_ci_runs_the_readmes_test_command():
    [command] = [block for block in blocks_of(ROOT / "README.md", "sh") if "nox" in block]
    assert command.strip() in text_of(ROOT / ".ci" / "run").splitlines()
