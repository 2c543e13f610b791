"""Copies the project into a folder for mutmut: `python -m tests.support.mutable_copy FOLDER`.

mutmut leaves decorated functions alone, and many rules are properties. So in the copy a decorator
is applied by an assignment after its function. Caches are dropped, since an answer that the real
function left in one would hide a mutant.
"""

import ast
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
APPLIED_AFTER = ("property", "cached_property", "contextmanager")


def undecorated(source):
    lines = source.splitlines(keepends=True)
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.FunctionDef) or len(node.decorator_list) != 1:
            continue
        [decorator] = node.decorator_list
        name, indent = ast.unparse(decorator), " " * node.col_offset
        if name in APPLIED_AFTER:
            lines[node.end_lineno - 1] += f"{indent}{node.name} = {name}({node.name})\n"
        if name in APPLIED_AFTER or name.startswith("lru_cache"):
            lines[decorator.lineno - 1] = ""
    return "".join(lines)


def copy_to(folder):
    for name in ("budgetstore", "tests"):
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    shares_statements = folder / "budgetstore/storage/database.py"
    for path in (*folder.glob("budgetstore/rules/**/*.py"), shares_statements):
        path.write_text(undecorated(path.read_text()))


if __name__ == "__main__":
    copy_to(Path(sys.argv[1]))
