"""Commands for deploys, audits and moves."""

from __future__ import annotations

import sys
import time
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from budgetstore import migrations
from budgetstore.cli import output, values
from budgetstore.cli.app import command, json_option, setting
from budgetstore.errors import BusyError, ClockError, OutcomeUnknownError, StorageError
from budgetstore.operations import part_way

if TYPE_CHECKING:
    from budgetstore import BudgetStore


@command("migrate")
@click.option("--sql", is_flag=True, help="Print the SQL for review, without connecting.")
@click.option("--from", "starting", metavar="REVISION", help="With --sql: where to start from.")
@click.option("--distribute", is_flag=True, help="Also spread the tables over a Citus cluster.")
def migrate(store: BudgetStore, sql: bool, starting: str | None, distribute: bool) -> None:
    """Upgrade the schema. Any number of replicas may do so at once."""
    if sql and distribute:
        raise click.UsageError("--distribute has to connect, so it cannot go with --sql")
    if sql:
        script = migrations.upgrade_sql(
            store.engine.name, schema=setting("schema"), starting=starting
        )
        return click.echo(script, nl=False)
    if starting is not None:
        raise click.UsageError("--from needs --sql")
    store.migrate(distribute=distribute)
    return output.say("The schema is up to date.")


@command("check", only_reads=True)
@json_option
def check(store: BudgetStore, as_json: bool) -> None:
    """Exit non-zero unless this version can use the schema."""
    from budgetstore.models import REVISION

    store.check()
    if as_json:
        output.show_json({"ok": True, "code_revision": f"{REVISION:04}"})
    else:
        output.say("The schema is up to date.")


@command("claim")
@click.argument("owner")
@click.option("--force", is_flag=True, help="Take over from the current owner.")
def claim(store: BudgetStore, owner: str, force: bool) -> None:
    """Fence out everyone else, and print the authority to pass as --authority."""
    output.say(values.authority_text(store.claim(owner, force=force)))


@command("unclaim")
def unclaim(store: BudgetStore) -> None:
    """Lift the fence. Needs the owner's --authority."""
    store.unclaim()
    output.say("The database is unclaimed.")


@command("reap")
@click.option("--every", type=values.interval, metavar="SECONDS")
@click.option(
    "--orphaned",
    type=values.age,
    metavar="AGE",
    help="Also close holds this old, such as 90m or 2d, that have no chosen deadline still ahead.",
)
def reap(store: BudgetStore, every: float | None, orphaned: timedelta | None) -> None:
    """Close the holds whose deadline has passed, once or at an interval."""

    def sweep() -> int:
        expired = store.reap_expired()
        if orphaned is None:
            return expired
        with part_way.explaining(lambda: part_way.reaped(expired)):
            closed = store.reap_orphaned({}, older_than=orphaned)
        return expired + closed.reconciled + closed.reversed

    output.say(f"Holds reaped: {sweep():,}")
    while every is not None:
        time.sleep(every)
        try:
            if reaped := sweep():
                output.say(f"Holds reaped: {reaped:,}")
        except (BusyError, StorageError, OutcomeUnknownError, ClockError) as error:
            output.remark(f"Will try again: {error}")


@command("verify", only_reads=True)
@json_option
def verify(store: BudgetStore, as_json: bool) -> None:
    """Check every counter and hold against the journal. Exits non-zero on any difference."""
    with output.progress("Verifying") as advance:
        result = store.verify(progress=advance)
    if as_json:
        output.show_json({"ok": result.ok, "events": result.events, "problems": result.problems})
    else:
        for line in result.problems or [f"Everything agrees with the {result.events:,} events."]:
            output.say(line)
    if not result.ok:
        raise click.ClickException("the database differs from its journal")


@command("export", only_reads=True)
@click.argument("file")
def export(store: BudgetStore, file: str) -> None:
    """Write the database at one instant to FILE as JSON Lines, or to standard output for -."""
    target = click.open_file("-", "w", encoding="utf-8") if file == "-" else file
    with output.progress("Exporting") as advance:
        events = store.export_to(target, progress=advance)
    click.echo(f"Events exported: {events:,}", file=sys.stderr if file == "-" else None)


@command("import")
@click.argument("file")
def import_(store: BudgetStore, file: str) -> None:
    """Fill an empty, migrated database from FILE, or from standard input for -."""
    source = (
        click.open_file("-", encoding="utf-8", errors="surrogateescape") if file == "-" else file
    )
    with output.progress("Importing") as advance:
        events = store.import_from(source, progress=advance)
    output.say(f"Events imported: {events:,}")


@command("prune")
@click.option("--before", type=values.moment, required=True, metavar="DATE", help="In UTC.")
def prune(store: BudgetStore, before: datetime) -> None:
    """Remove holds settled, and refusals made, before a date. Balances do not change."""
    with output.progress("Pruning") as advance:
        pruned = store.prune(before, progress=advance)
    output.say(f"Holds pruned: {pruned.holds:,}. Events pruned: {pruned.events:,}.")


@command("erase")
@click.argument("path")
@click.option("--request-id", required=True, help="A repeat never erases the name's next owner.")
def erase(store: BudgetStore, path: str, request_id: str) -> None:
    """Remove, for good, the names, ids, tags and reasons of the budget at PATH and all below it."""
    with output.progress("Erasing") as advance:
        store.budget(path).erase(request_id=request_id, progress=advance)
    output.say(f"The erasure of {path} is complete.")
