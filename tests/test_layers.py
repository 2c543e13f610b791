"""Calls go down only: api, operations, work, storage, rules."""

import ast
from pathlib import Path

import pytest

import budgetstore

PACKAGE = Path(budgetstore.__file__).parent
LAYERS = ["cli", "api", "operations", "work", "storage", "rules"]


def imports_of(layer):
    for file in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_no_layer_imports_one_above_it(layer):
    above = tuple(f"budgetstore.{name}" for name in LAYERS[: LAYERS.index(layer)])
    assert [name for name in imports_of(layer) if name.startswith(above)] == []


def test_rules_do_no_io():
    impure = ("sqlalchemy", "sqlite3", "os.", "time.", "random", "budgetstore.models")
    assert [name for name in imports_of("rules") if f"{name}.".startswith(impure)] == []
