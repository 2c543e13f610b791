"""A real PgBouncer on loopback, in transaction mode."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

from sqlalchemy import make_url

from budgetstore.testing.local_postgres import free_port, make_server_folder, unprivileged

# Round robin moves a client between backends, where the default would hand it the same one again.
CONFIG = """
[databases]
* = host={host} port={server_port}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = {pool_size}
server_round_robin = 1
max_client_conn = 200
"""


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def run_pgbouncer(direct_url, *, pool_size=2):
    """Give a URL for the same database on which all clients share `pool_size` backends."""
    direct, port = make_url(direct_url), free_port()
    with ExitStack() as stack:
        folder = make_server_folder("budgetstore-pgbouncer-")
        stack.callback(shutil.rmtree, folder)
        (folder / "users.txt").write_text(f'"{direct.username}" "{direct.password or ""}"\n')
        (folder / "pgbouncer.ini").write_text(
            CONFIG.format(
                host=direct.host, server_port=direct.port or 5432, port=port, pool_size=pool_size
            )
        )
        log_file = folder / "pgbouncer.log"
        with log_file.open("wb") as log:
            process = subprocess.Popen(
                [find_pgbouncer(), "pgbouncer.ini"], cwd=folder, stderr=log, **unprivileged()
            )
        stack.callback(process.wait)
        stack.callback(process.kill)

        deadline = time.monotonic() + 30
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PgBouncer did not start:\n{log_file.read_text()}")
            time.sleep(0.005)
        yield direct.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        if process.poll() is not None:
            last_lines = "\n".join(log_file.read_text().splitlines()[-20:])
            raise RuntimeError(f"PgBouncer ended by itself ({process.returncode}):\n{last_lines}")


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
