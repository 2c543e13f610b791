"""python -m benchmarks [--write] [NAME ...]"""

import os

import click

from benchmarks import (
    citus,
    cliffs,
    commands,
    console,
    contention,
    credits,
    crowds,
    interfaces,
    leases,
    limits,
    llm,
    lookups,
    metered,
    one_caller,
    page,
    plans,
    scale,
    spending,
    statements,
    upgrading,
    workers,
)
from benchmarks.harness import Lab
from budgetstore.testing.postgres import find_postgres

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        workers.peers,
        workers.listeners,
        workers.python_calls,
        workers.scaling,
        crowds.crowds,
        one_caller.lifecycle,
        contention.shared,
        contention.processes,
        one_caller.trees,
        plans.plans,
        credits.credits,
        metered.metered,
        limits.limits,
        leases.leases,
        llm.llm,
        interfaces.sqlite_calls,
        interfaces.postgresql_calls,
        commands.commands,
        spending.spending,
        console.console,
        statements.statements,
        scale.disk,
        scale.large,
        lookups.lookups,
        cliffs.cliffs,
        scale.operations,
        scale.memory,
        upgrading.upgrade,
    )
}
if os.environ.get("BUDGETSTORE_TEST_CITUS_URL"):
    BENCHMARKS["citus"] = citus.citus


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--write", is_flag=True, help="Update docs/performance.md and the README.")
def main(names: tuple[str, ...], write: bool) -> None:
    """Run the benchmarks named, or all of them. Leave the machine idle meanwhile."""
    with find_postgres() as postgres:
        for name in names or BENCHMARKS:
            print(name, flush=True)
            table = BENCHMARKS[name](Lab(postgres))
            print(table.markdown())
            for figure in table.published if write else ():
                page.write(*figure)


if __name__ == "__main__":
    main()
