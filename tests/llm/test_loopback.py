import socket
from urllib.parse import urlsplit

from budgetstore.llm.loopback import Loopback


def test_a_request_that_never_arrives_whole_is_not_served():
    with Loopback() as provider:
        url = urlsplit(provider.url)
        with socket.create_connection((url.hostname, url.port)) as caller:
            caller.sendall(b"POST /v1/messages HTTP/1.1\r\ncontent-length: 9\r\n\r\n")
            caller.shutdown(socket.SHUT_WR)
            assert caller.recv(1) == b""
    assert provider.served == []
