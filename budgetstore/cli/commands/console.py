"""The command that serves the console on this machine."""

import signal

import click

from budgetstore.cli.app import actor_option, database_options, main, open_store, setting


@main.command("console")
@database_options
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free port.")
@click.option("--write", is_flag=True, help="Allow changes.")
@click.option("--demo", is_flag=True, help="Show made-up customers. It needs no database.")
@click.option("--under", metavar="PATH", help="The budget whose children are the customers.")
@actor_option
def console(port: int, write: bool, demo: bool, under: str | None) -> None:
    """Serve the console on this machine, and print a link that works once."""
    try:
        from budgetstore.console import Access
        from budgetstore.console.demo import demo_store
        from budgetstore.console.serving.local import LocalConsole
    except ImportError as missing:
        raise click.UsageError(str(missing)) from None

    access = Access(actor=setting("actor"), write=write)
    with demo_store() if demo else open_store() as store:
        store.check()
        if under is not None:
            store.budget(under).snapshot()
        try:
            local = LocalConsole(store, access, port, under)
        except OSError as error:
            raise click.UsageError(f"{error.strerror}; choose another --port") from None
        # Stopping the process is then like Ctrl-C, which removes the demo's file.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        click.echo(f"Open {local.link}")
        mode = f"Changes are recorded as {access.actor}" if write else "Read-only without --write"
        click.echo(f"The link works once. {mode}. Press Ctrl-C to stop.", err=True)
        local.server.serve_forever()
