"""The private parts of httpx and httpx2 that metering uses. A renamed one raises when read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx2

Client = TypeVar("Client", httpx2.Client, httpx2.AsyncClient)


def wrap_transports(
    client: Client, wrap: Callable[[Any], Any], socket_options: Sequence[tuple[int, int, int]]
) -> Client:
    """Wrap each of a client's transports, and give socket options to those that have none.

    Passing `transport=` instead would disable the proxies that are set in the environment, and
    `proxy=` or `mounts=` would go around it.
    """

    def prepared(transport: Any) -> Any:
        if isinstance(transport, httpx2.HTTPTransport | httpx2.AsyncHTTPTransport):
            transport._pool._socket_options = transport._pool._socket_options or socket_options
        return transport and wrap(transport)

    client._transport = prepared(client._transport)
    client._mounts = {pattern: prepared(each) for pattern, each in client._mounts.items()}
    return client


@contextmanager
def choosing_transports(client_class: Any, choose: Callable[[Any, Any], Any]) -> Iterator[None]:
    """Have every client of a class send by `choose(client, its transport for the request)`.

    This hook is above custom transports, mounts and proxies, and below redirects and signing.
    """
    original = client_class._transport_for_url

    def transport_for_url(client: Any, url: object) -> Any:
        return choose(client, original(client, url))

    client_class._transport_for_url = transport_for_url
    try:
        yield
    finally:
        client_class._transport_for_url = original
