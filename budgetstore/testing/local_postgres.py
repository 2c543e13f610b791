"""A throwaway PostgreSQL server, run from the binaries on this machine."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

DEBIAN_VERSIONS = Path("/usr/lib/postgresql")
DEFAULT_SETTINGS = {"max_connections": 200}

_HOST = "127.0.0.1"
_SUPERUSER = "postgres"
_TIMEOUT = 60.0  # seconds for the server to start or stop, or for a program to finish
# The first locale that `initdb` accepts is used. Plain "C" is the last resort: it sorts by code
# point, which would hide a query that relies on that order without asking for it.
_LOCALES = (
    ("--locale=C", "--locale-provider=icu", "--icu-locale=en-US"),
    ("--locale=en_US.UTF-8",),
)


class LocalPostgres:
    """A server on a free loopback port, with its files in a temporary folder.

    `with` starts the server and removes it afterwards. The server asks for no password. `settings`
    are read at each `start()`. To make a standby, fill `data_dir` with `pg_basebackup` first.
    """

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        binaries = find_binaries()
        if binaries is None:
            raise FileNotFoundError("PostgreSQL's server binaries are not installed.")
        self.binaries = binaries
        self.settings = {**DEFAULT_SETTINGS, **(settings or {})}
        self.port = free_port()
        self.url = f"postgresql+psycopg://{_SUPERUSER}@{_HOST}:{self.port}/postgres"
        self.folder = make_server_folder("budgetstore-postgres-")
        self.data_dir = self.folder / "data"
        self.log_file = self.folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def start(self) -> None:
        """Start on the same port and data as before, and return once connections are accepted."""
        if not self.data_dir.exists():
            self._create_cluster()
        settings = {"listen_addresses": _HOST, "unix_socket_directories": "", **self.settings}
        options = [f"--{name}={value}" for name, value in settings.items()]
        # `pg_ctl start` would detach the server, which would then outlive a killed test run.
        with self.log_file.open("ab") as log:
            self._process = process = subprocess.Popen(
                [self.binaries / "postgres", *options],
                stdout=log,
                stderr=log,
                **self._process_options(),
            )
        deadline = time.monotonic() + _TIMEOUT
        while not self._is_ready(process.pid):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log_file.read_text()}")
            time.sleep(0.01)

    def stop(self, mode: Literal["fast", "immediate"] = "fast") -> None:
        """Stop and keep the data. "immediate" is a crash: the next start has to recover."""
        if self._process is not None and self._process.poll() is None:
            self.run("pg_ctl", "stop", "--no-wait", f"--mode={mode}")
            self._process.wait(_TIMEOUT)

    def close(self) -> None:
        """Stop the server and remove its files."""
        try:
            self.stop("immediate")
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def run(self, program: str, *arguments: str | Path) -> str:
        """Run a PostgreSQL program in `folder`, against this server, and return its output."""
        result = subprocess.run(
            [self.binaries / program, *arguments],
            capture_output=True,
            encoding="utf-8",
            timeout=_TIMEOUT,
            **self._process_options(),
        )
        if result.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{result.stderr}")
        return str(result.stdout)

    def _create_cluster(self) -> None:
        options = ("--auth=trust", f"--username={_SUPERUSER}", "--encoding=UTF8", "--no-sync")
        for locale in _LOCALES:
            with suppress(RuntimeError):
                self.run("initdb", *options, *locale)
                return
        self.run("initdb", *options, "--locale=C")

    def _is_ready(self, pid: int) -> bool:
        try:
            lines = (self.data_dir / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        # The first line is the server's pid. A file with another pid was left behind by a crash.
        return lines[:1] == [str(pid)] and lines[-1].strip() in ("ready", "standby")

    def _process_options(self) -> dict[str, Any]:
        # The developer's own PG* variables are dropped, since they may point at a real database.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        ours = {
            "PGDATA": str(self.data_dir),
            "PGHOST": _HOST,
            "PGPORT": str(self.port),
            "PGUSER": _SUPERUSER,
        }
        return {"cwd": self.folder, "env": inherited | ours, **unprivileged()}


def find_binaries() -> Path | None:
    """Find a folder with PostgreSQL's server programs. Many machines have only the client's."""
    folders = []
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        folders += map(Path, answer.stdout.splitlines())
    for folder in folders + sorted(DEBIAN_VERSIONS.glob("[1-9][0-9]/bin"), reverse=True):
        if shutil.which("initdb", path=folder) and shutil.which("postgres", path=folder):
            return folder
    return None


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        return int(probe.getsockname()[1])


def unprivileged() -> dict[str, Any]:
    """Return `Popen` arguments that switch from root to `nobody`: PostgreSQL refuses root."""
    if sys.platform == "win32" or os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def make_server_folder(prefix: str) -> Path:
    """Make a temporary folder that a program run with `unprivileged()` can write to."""
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    if owner := unprivileged():
        shutil.chown(folder, owner["user"], owner["group"])
    return folder
