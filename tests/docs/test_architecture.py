"""ARCHITECTURE.md names only files and code that exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "budgetstore"
QUOTED = set(re.findall(r"`([^`]+)`", (ROOT / "ARCHITECTURE.md").read_text(encoding="utf-8")))
PATHS = {each for each in QUOTED if re.fullmatch(r"[\w/]+(/|\.py|\.md|\.toml)", each)}


def test_every_path_exists():
    assert len(PATHS) > 40
    assert not [path for path in PATHS if not ((PACKAGE / path).exists() or (ROOT / path).exists())]


def test_every_name_is_in_the_source():
    source = "\n".join(file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py"))
    words = set(re.findall(r"\w+", source)) | {"nox", "mutants", "mypy"}
    names = [each for each in QUOTED - PATHS if re.fullmatch(r"\w+(\.\w+)*", each)]
    assert len(names) > 20
    assert not [name for name in names if not words.issuperset(name.split("."))]
