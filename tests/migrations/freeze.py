"""`python -m tests.migrations.freeze` writes the generated functions into the newest revision."""

from pathlib import Path

from budgetstore.migrations import versions
from budgetstore.migrations.history import HEAD, name_of
from budgetstore.storage.postgres.functions import generate_script


def main():
    folder = Path(versions.__file__).parent / f"r{name_of(HEAD)}"
    folder.mkdir(exist_ok=True)
    plain, cluster = generate_script(cluster=False), generate_script(cluster=True)
    (folder / "functions.sql").write_text(plain, "utf-8", newline="\n")
    if cluster == plain:
        (folder / "cluster_functions.sql").unlink(missing_ok=True)
    else:
        (folder / "cluster_functions.sql").write_text(cluster, "utf-8", newline="\n")


if __name__ == "__main__":
    main()
