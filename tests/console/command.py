"""Running `budgetstore console` in a process of its own."""

import subprocess
import sys
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "budgetstore", "console"]


@contextmanager
def console_link(*arguments, **options):
    """Yields the link that the command prints."""
    command = [*COMMAND, "--port=0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process.stdout.readline().removeprefix("Open ").strip()
        finally:
            process.terminate()
    assert process.returncode == 0
