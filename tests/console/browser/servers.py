"""Real applications on loopback, each with the console mounted at a prefix."""

import asyncio
import socket
from contextlib import contextmanager
from threading import Thread

import uvicorn
from fastapi import FastAPI
from flask import Flask
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server

from budgetstore import AsyncBudgetStore, BudgetStore
from budgetstore.console import asgi_app, wsgi_app
from tests.console.visiting import NO_TELEMETRY

PREFIX = "/admin/budgets"


@contextmanager
def fastapi(database_url, authorize):
    """With an async store."""

    async def serve():
        async with AsyncBudgetStore(database_url) as store:
            app.mount(PREFIX, asgi_app(store, authorize=authorize))
            await server.serve([listener])

    app = FastAPI(telemetry=NO_TELEMETRY)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}{PREFIX}/"
        thread = Thread(target=lambda: asyncio.run(serve()))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def flask(database_url, authorize):
    """With a blocking store."""
    app = Flask("shop")
    with BudgetStore(database_url) as store:
        mounted = DispatcherMiddleware(app, {PREFIX: wsgi_app(store, authorize=authorize)})
        with serving(mounted) as origin:
            yield f"{origin}{PREFIX}/"


@contextmanager
def serving(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
