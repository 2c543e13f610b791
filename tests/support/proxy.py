"""A loopback proxy in front of PostgreSQL that counts round trips, cuts commits and goes silent."""

import math
import re
import socket
import struct
import threading
from contextlib import suppress

from sqlalchemy import make_url

MODES = ("before", "during", "after", "delayed", "unresolved")
PATIENCE = 30  # seconds to wait for the server's answer

ENCRYPTION_REQUESTS = (struct.pack("!i", 80877103), struct.pack("!i", 80877104))  # TLS, GSSAPI
# Parse, Bind, Describe, Execute and Close: the client expects no answer until something follows.
UNANSWERED = b"PBDEC"
BEGIN = re.compile(r"(^|;)\s*(BEGIN|START TRANSACTION)\b", re.IGNORECASE)
COMMIT = re.compile(r"(^|;)\s*COMMIT\b", re.IGNORECASE)


class CommitProxy:
    """Clients connect to `url` and are relayed unchanged until `arm` is called."""

    def __init__(self, direct_url):
        direct = make_url(direct_url)
        self.cuts = self.silences = self.round_trips = 0
        self._silent = False
        self._answers_lost_at = math.inf  # a count of round trips
        self._server_address = (direct.host, direct.port or 5432)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lock = threading.Lock()
        self._links = set()
        self._held = []
        self._mode = None
        self._then_refuse = self._refusing = self._closing = False
        proxied = direct.set(host="127.0.0.1", port=self._listener.getsockname()[1])
        self.url = proxied.render_as_string(hide_password=False)
        self._acceptor = _start_thread(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.close()

    def arm(self, mode, *, then_refuse=False):
        """Cut the next commit, once. The client never hears its outcome.

        before:  the server never gets the commit.
        during:  the server is sent the commit, and both sides are cut at once.
        after:   the server has committed by the time the client is cut.
        delayed: the server's side stays open, and gets the commit only on `deliver()`.
        unresolved: the server commits, and the client gets SQLSTATE 08007 and stays connected.

        With `then_refuse`, new connections fail from the cut until `restore()`.
        """
        if mode not in MODES:
            raise ValueError(f"mode must be one of {MODES}")
        with self._lock:
            self._mode, self._then_refuse = mode, then_refuse

    def deliver(self):
        """Send the oldest delayed commit, and return once the server has answered or hung up."""
        link, request = self._held.pop(0)
        link.send_and_wait(request)
        link.close()

    def go_away(self):
        """Cut every connection, and refuse new ones until `restore()`."""
        self._refusing = True
        for link in [*self._links]:
            link.close()

    def go_silent(self):
        """Take what clients send, on new connections too, and never pass it on."""
        self._silent = True

    def lose_answers(self, *, after=0):
        """After that many more round trips, no connection then open hears anything ever again.

        Their requests still arrive, and new connections work.
        """
        self._answers_lost_at = self.round_trips + after

    def restore(self):
        """Accept connections again, and forget a cut that has not been made."""
        if self._silent:
            self._silent = False
            for link in list(self._links):
                link.close()
        with self._lock:
            self._mode, self._refusing = None, False

    def close(self):
        self._closing = True
        # Closing a socket does not wake a thread that is blocked in accept.
        socket.create_connection(self._listener.getsockname()).close()
        self._acceptor.join()
        self._listener.close()
        for link in [*self._links, *(link for link, _ in self._held)]:
            link.close()

    def _accept(self):
        while not self._closing:
            client, _ = self._listener.accept()
            try:
                if self._refusing or self._closing:
                    raise ConnectionRefusedError
                link = Link(client, socket.create_connection(self._server_address))
            except OSError:
                client.close()
            else:
                self._links.add(link)
                _start_thread(self._relay, link)

    def _relay(self, link):
        mode = None
        with suppress(OSError):
            for request, commits in link.requests():
                self.round_trips += 1
                self._lose_answers_if_due()
                if self._silent:
                    continue
                if not (commits and (mode := self._take_cut())):
                    link.send(request)
                elif mode == "unresolved":
                    link.answer_with_error(request, "08007")
                else:
                    self._cut(link, request, mode)
                    break
        if mode != "delayed":
            link.close()
        self._links.discard(link)

    def _lose_answers_if_due(self):
        with self._lock:
            if self.round_trips > self._answers_lost_at:
                for link in [*self._links]:
                    link.silence()
                self._answers_lost_at = math.inf
                self.silences += 1

    def _take_cut(self):
        with self._lock:
            mode, self._mode = self._mode, None
            if mode:
                self.cuts += 1
                self._refusing |= self._then_refuse
            return mode

    def _cut(self, link, request, mode):
        link.muted = True
        if mode == "during":
            link.send(request)
        elif mode == "after":
            link.send_and_wait(request)
        elif mode == "delayed":
            self._held.append((link, request))
            _hang_up(link.client)


class Link:
    """One client's connection, followed closely enough to tell which of its requests commit."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.muted = self._silenced = False
        self._in_transaction = False
        self._answers_due = 1  # the server answers the login as it does a query
        self._progress = threading.Condition()
        # A prepared statement's SQL crosses the wire once. After that only its name does.
        self._statements, self._portals = {}, {}
        for side in (client, server):
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def requests(self):
        """Yield the bytes after which the client waits for an answer, and whether they commit."""
        _start_thread(self._relay_answers)
        with self.client.makefile("rb") as stream:
            while (startup := _read_body(stream)) in ENCRYPTION_REQUESTS:
                self.client.sendall(b"N")
            yield _frame(b"", startup), False

            request, commits = b"", False
            while kind := stream.read(1):
                body = _read_body(stream)
                request += _frame(kind, body)
                commits |= self._commits(self._sql_run_by(kind, body))
                if kind in b"QS":  # Query and Sync
                    self._expect_answers(+1)
                if kind not in UNANSWERED:
                    yield request, commits
                    request, commits = b"", False

    def send(self, request):
        self.server.sendall(request)

    def send_and_wait(self, request):
        with suppress(OSError):
            self.send(request)
        with self._progress:
            if not self._progress.wait_for(lambda: self._answers_due <= 0, PATIENCE):
                raise RuntimeError("The server did not answer the commit.")

    def answer_with_error(self, request, sqlstate):
        self.muted = True
        self.send_and_wait(request)
        self.muted = False
        error = f"SERROR\0VERROR\0C{sqlstate}\0Mthe proxy lost its server\0\0".encode()
        self.client.sendall(_frame(b"E", error) + _frame(b"Z", b"I"))

    def silence(self):
        """Not even the server's hanging up gets through."""
        self.muted = self._silenced = True

    def close(self):
        _hang_up(self.client)
        _hang_up(self.server)

    def _expect_answers(self, more):
        with self._progress:
            self._answers_due += more
            self._progress.notify_all()

    def _sql_run_by(self, kind, body):
        first, second, *_ = *body.split(b"\0", 2), b""
        if kind == b"P":
            self._statements[first] = second
        elif kind == b"B":
            self._portals[first] = self._statements.get(second, b"")
        elif kind == b"E":
            return self._portals.get(first, b"").decode()
        elif kind == b"Q":
            return first.decode()
        return ""

    def _commits(self, sql):
        if BEGIN.search(sql):  # a pipeline sends what follows before the server has said so
            self._in_transaction = True
        writes_an_event = "budgetstore_write" in sql
        return bool(COMMIT.search(sql)) or (writes_an_event and not self._in_transaction)

    def _relay_answers(self):
        with suppress(OSError), self.server.makefile("rb") as stream:
            while kind := stream.read(1):
                body = _read_body(stream)
                muted = self.muted
                if kind == b"Z":  # ReadyForQuery, with the transaction's status
                    self._in_transaction = body != b"I"
                    self._expect_answers(-1)
                if not muted:
                    self.client.sendall(_frame(kind, body))
        if not self._silenced:
            self.close()
        self._expect_answers(-math.inf)


def _read_body(stream):
    length = int.from_bytes(_read_exactly(stream, 4))
    return _read_exactly(stream, length - 4)


def _read_exactly(stream, size):
    data = stream.read(size)
    if len(data) < size:
        raise ConnectionResetError
    return data


def _frame(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


def _hang_up(side):
    with suppress(OSError):
        side.shutdown(socket.SHUT_RDWR)  # wakes the thread that is reading from it
    side.close()


def _start_thread(target, *args):
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread
