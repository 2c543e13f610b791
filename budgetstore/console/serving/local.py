"""The server behind `budgetstore console`, which only the person who started it can use."""

import secrets
import socket
from collections.abc import Iterable
from threading import Lock
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.utils import redirect

from budgetstore import BudgetStore
from budgetstore.console.access import Access
from budgetstore.console.problems import not_allowed
from budgetstore.console.serving.site import refusal, respond

HOST = "127.0.0.1"
_COOKIE = "budgetstore_session"
_ADVICE = "Open the link that “budgetstore console” printed. It works once, in one browser."


class _Unlogged(WSGIRequestHandler):
    def log_request(self, *_: object) -> None:
        """Requests are not logged, since their addresses hold the secret and customers' names."""


class LocalConsole:
    """Listens on loopback from when it is made. Raises OSError if the port is taken."""

    def __init__(self, store: BudgetStore, access: Access, port: int, under: str | None) -> None:
        self._store, self._access, self._under = store, access, under
        self._secret, self._session = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self._unused = Lock()  # the first request with the secret takes this, and keeps it
        # A browser sends a host's cookies to all its ports. A path that other local servers cannot
        # guess keeps the cookie from them.
        self._prefix = f"/{secrets.token_urlsafe(9)}"
        app = DispatcherMiddleware(refusal(not_allowed(_ADVICE)), {self._prefix: self._app})
        with socket.create_server((HOST, port)) as listener:
            self.server = make_server(
                HOST, port, app, threaded=True, request_handler=_Unlogged, fd=listener.fileno()
            )
            self._port = listener.getsockname()[1]
        self.link = f"http://{HOST}:{self._port}{self._prefix}/?secret={self._secret}"

    def _app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._respond(Request(environ))(environ, start_response)

    def _respond(self, request: Request) -> Response:
        # Any other name is a site that has pointed its own DNS at this machine.
        if request.headers.get("Host", "").partition(":")[0] not in (HOST, "localhost"):
            return refusal(not_allowed(f"This console answers only at {HOST} and localhost."))
        if _matches(request.cookies.get(_COOKIE), self._session):
            return respond(request, self._access, self._store, self._under)
        if _matches(request.args.get("secret"), self._secret) and self._unused.acquire(False):
            response = redirect(f"{self._prefix}/", 303)
            response.set_cookie(
                _COOKIE, self._session, path=self._prefix, httponly=True, samesite="Lax"
            )
            return response
        return refusal(not_allowed(_ADVICE))


def _matches(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(), secret.encode())
