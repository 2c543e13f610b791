"""A throwaway PostgreSQL server, run from the binaries on this machine."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

DEBIAN_VERSIONS = Path("/usr/lib/postgresql")

_HOST = "127.0.0.1"
_SUPERUSER = "postgres"
_PATIENCE = 60.0  # seconds for the server to start or stop, or for a program to finish
# Best first. Under "C", a query that forgets to order by code point would pass its test anyway.
_LOCALES = (
    ("--locale=C", "--locale-provider=icu", "--icu-locale=en-US"),
    ("--locale=en_US.UTF-8",),
    ("--locale=C",),
)


class LocalPostgres:
    """A server on a free loopback port, with its files in a temporary folder.

    `with` starts it and, at the end, removes it. It trusts every local connection. `settings` are
    read at each `start()`. To make a standby, fill `data_dir` with `pg_basebackup` beforehand.
    """

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        binaries = find_binaries()
        if binaries is None:
            raise FileNotFoundError("PostgreSQL's server binaries are not installed.")
        self.binaries = binaries
        self.settings = {"max_connections": 200, **(settings or {})}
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
        # Not `pg_ctl start`: a server that it detaches outlives a killed process group.
        with self.log_file.open("ab") as log:
            self._process = process = subprocess.Popen(
                [self.binaries / "postgres", *options], stdout=log, stderr=log, **self._launch()
            )
        deadline = time.monotonic() + _PATIENCE
        while not self._is_ready(process.pid):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log_file.read_text()}")
            time.sleep(0.01)

    def stop(self, mode: Literal["smart", "fast", "immediate"] = "fast") -> None:
        """Stop and keep the data. "immediate" is a crash: the next start has to recover."""
        if self._process is not None and self._process.poll() is None:
            self.run("pg_ctl", "stop", "--no-wait", f"--mode={mode}")
            self._process.wait(_PATIENCE)

    def close(self) -> None:
        """Stop the server and remove its files."""
        try:
            self.stop("immediate")
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def run(self, program: str, *arguments: str | Path) -> str:
        """Run one of PostgreSQL's programs against this server, as its user, and give the output.

        The working directory is `folder`, where that user can write.
        """
        result = subprocess.run(
            [self.binaries / program, *arguments],
            capture_output=True,
            encoding="utf-8",
            timeout=_PATIENCE,
            **self._launch(),
        )
        if result.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{result.stderr}")
        return str(result.stdout)

    def _create_cluster(self) -> None:
        options = ("--auth=trust", f"--username={_SUPERUSER}", "--encoding=UTF8", "--no-sync")
        for locale in _LOCALES:
            try:
                self.run("initdb", *options, *locale)
                return
            except RuntimeError:
                if locale is _LOCALES[-1]:
                    raise

    def _is_ready(self, pid: int) -> bool:
        try:
            lines = (self.data_dir / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        # The first line tells this run's file from one that a crash left behind.
        return lines[:1] == [str(pid)] and lines[-1].strip() in ("ready", "standby")

    def _launch(self) -> dict[str, Any]:
        # The developer's own PG* variables may point at a database that matters.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        ours = {
            "PGDATA": str(self.data_dir),
            "PGHOST": _HOST,
            "PGPORT": str(self.port),
            "PGUSER": _SUPERUSER,
        }
        return {"cwd": self.folder, "env": inherited | ours, **unprivileged()}


def find_binaries() -> Path | None:
    """The folder that holds the server, not only the client programs."""
    for folder in _binary_folders():
        if shutil.which("initdb", path=folder) and shutil.which("postgres", path=folder):
            return folder
    return None


def _binary_folders() -> Iterator[Path]:
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        if answer.returncode == 0:
            yield Path(answer.stdout.strip())
    yield from sorted(DEBIAN_VERSIONS.glob("[1-9][0-9]/bin"), reverse=True)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        return int(probe.getsockname()[1])


def unprivileged() -> dict[str, Any]:
    """The `Popen` arguments for a program that refuses to run as root."""
    if sys.platform == "win32" or os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def make_server_folder(prefix: str) -> Path:
    """A temporary folder that a program run with `unprivileged()` can write to."""
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    if owner := unprivileged():
        shutil.chown(folder, owner["user"], owner["group"])
    return folder
