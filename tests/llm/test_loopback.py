import socket
from urllib.parse import urlsplit

import httpx2

from budgetstore.llm.loopback import Loopback, Reply


def test_a_request_that_never_arrives_whole_is_not_served():
    with Loopback() as provider:
        url = urlsplit(provider.url)
        with socket.create_connection((url.hostname, url.port)) as caller:
            caller.sendall(b"POST /v1/messages HTTP/1.1\r\ncontent-length: 9\r\n\r\n")
            caller.shutdown(socket.SHUT_WR)
            assert caller.recv(1) == b""
    assert provider.served == []


def test_a_named_field_and_too_high_a_cap_are_rejected_unbilled():
    body = {"model": "m", "messages": []}
    with Loopback(Reply(rejects=("stream_options",), most_output=100)) as provider:
        replies = [
            httpx2.post(f"{provider.url}/v1/chat/completions", json=body | more)
            for more in ({"stream_options": {}}, {"max_tokens": 101}, {"max_tokens": 100})
        ]
    assert [reply.status_code for reply in replies] == [422, 400, 200]
    assert "stream_options" in replies[0].text and "at most 100" in replies[1].text
    assert [(each.rejected, each.output_tokens) for each in provider.served] == [
        (True, 0),
        (True, 0),
        (False, 20),
    ]
