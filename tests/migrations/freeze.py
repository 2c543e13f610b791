"""`python -m tests.migrations.freeze` writes the generated functions into the newest revision."""

from pathlib import Path

from budgetstore.migrations import versions
from budgetstore.migrations.history import HEAD, name_of
from budgetstore.migrations.versions.toolkit.scripts import Scripts
from budgetstore.storage.postgres.functions import cluster, plain

GENERATED = Scripts("\n".join(plain.statements()), "\n".join(cluster.statements()))


def main():
    folder = Path(versions.__file__).parent / f"r{name_of(HEAD)}"
    folder.mkdir(exist_ok=True)
    (folder / "functions.sql").write_text(GENERATED.plain, "utf-8", newline="\n")
    (folder / "cluster_functions.sql").write_text(GENERATED.cluster, "utf-8", newline="\n")


if __name__ == "__main__":
    main()
