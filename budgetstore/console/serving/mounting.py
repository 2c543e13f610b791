"""The console as an ASGI or a WSGI application. Each asks `authorize` first, and only once."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import starlette.requests
import werkzeug
from a2wsgi import WSGIMiddleware
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from budgetstore import AsyncBudgetStore, BudgetStore, InvalidInputError
from budgetstore.console.access import Access
from budgetstore.console.serving.blocking import blocking
from budgetstore.console.serving.site import respond

Store = BudgetStore | AsyncBudgetStore
_GRANTED = "budgetstore.console"  # the key in an ASGI scope that carries access to the thread


def asgi_app(
    store: Store,
    *,
    authorize: Callable[[starlette.requests.Request], Access | Awaitable[Access | None] | None],
    under: str | None = None,
) -> ASGIApp:
    """The console, for `app.mount` in FastAPI or Starlette.

    `authorize` gets each request, and returns an `Access`, or None for a 403. It may be async.
    `under` is the path of the budget whose children are your customers, if they are not the roots.
    """
    _check_arguments(store, authorize, under)

    def in_thread(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        access, loop = environ["asgi.scope"][_GRANTED]
        response = respond(werkzeug.Request(environ), access, blocking(store, loop), under)
        return response(environ, start_response)

    # It has its own threads, so slow pages cannot use up those that the application spends in.
    pages: Any = WSGIMiddleware(in_thread)  # type: ignore[arg-type]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            answer = await run_in_threadpool(authorize, starlette.requests.Request(scope))
            access = _checked(await answer if inspect.isawaitable(answer) else answer)
            scope = {**scope, _GRANTED: (access, asyncio.get_running_loop())}
        await pages(scope, receive, send)

    return app


def wsgi_app(
    store: Store,
    *,
    authorize: Callable[[werkzeug.Request], Access | None],
    under: str | None = None,
) -> WSGIApplication:
    """The console, for Werkzeug's `DispatcherMiddleware` in Flask. It is otherwise `asgi_app`."""
    _check_arguments(store, authorize, under)

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = werkzeug.Request(environ)
        response = respond(request, _checked(authorize(request)), blocking(store), under)
        return response(environ, start_response)

    return app


def _check_arguments(store: Store, authorize: object, under: str | None) -> None:
    if not isinstance(store, BudgetStore | AsyncBudgetStore):
        raise InvalidInputError("store", "must be a BudgetStore or an AsyncBudgetStore")
    if not callable(authorize):
        raise InvalidInputError("authorize", "must be a function that returns an Access or None")
    if under is not None:
        store.budget(under)  # checks the path's form, and reads nothing


def _checked(answer: object) -> Access | None:
    if answer is None or isinstance(answer, Access):
        return answer
    problem = f"must return an Access or None, not {type(answer).__name__}"
    raise InvalidInputError("authorize", problem)
