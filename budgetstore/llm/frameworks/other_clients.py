"""Refusing model calls by aiohttp, botocore, urllib, and urllib3, which is what requests uses."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx2

from budgetstore.llm import delivery, wires
from budgetstore.llm.frameworks.patches import Function, Patch
from budgetstore.llm.refusals import UnmeteredError

BEDROCK = ("bedrock-runtime", "bedrock-agent-runtime")
BEDROCK_MODEL_CALLS = ("Converse", "Invoke", "Rerank", "RetrieveAndGenerate", "StartAsyncInvoke")


@dataclass
class _Request:
    method: str
    url: httpx2.URL
    headers: Mapping[str, Any]
    body: object

    @property
    def content(self) -> bytes:
        """The body, or nothing if it is a stream, which reading would use up."""
        body = json.dumps(self.body, default=str) if isinstance(self.body, dict) else self.body
        if isinstance(body, str):
            return body.encode(errors="replace")
        return bytes(body) if isinstance(body, bytes | bytearray | memoryview) else b""


def _refusal(client: str, remedy: str = "") -> UnmeteredError:
    return UnmeteredError(
        f"a model call by {client} cannot be metered, so it was not sent; "
        f"{remedy}make it outside `charging`, inside budget.spend()"
    )


def _refuse_a_model_call(client: str, method: str, url: object, headers: Any, body: object) -> None:
    if delivery.is_metered_already():  # litellm, for one, runs httpx on top of aiohttp
        return
    names = {str(name).lower(): value for name, value in dict(headers or ()).items()}
    try:
        request = _Request(method.upper(), httpx2.URL(str(url)), names, body)
    except httpx2.InvalidURL:
        return
    if not wires.is_model_call(request):
        return
    try:
        wires.read(request)
    except wires.NotAModelCall:
        return
    except UnmeteredError:  # this call could not be metered under httpx either
        raise _refusal(client) from None
    raise _refusal(client, "send it with httpx or the provider's SDK, or ")


def _aiohttp(send: Function, session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
    body = options.get("json") or options.get("data")
    url = session._build_url(str_or_url) if session._base_url else str_or_url
    _refuse_a_model_call("aiohttp", method, url, options.get("headers"), body)
    return send(session, method, str_or_url, **options)


def _botocore(call: Function, client: Any, operation_name: str, api_params: Any) -> Any:
    # urllib3 is below this, but botocore would take a refusal from there for a network failure.
    service = client.meta.service_model.service_name
    if service in BEDROCK and operation_name.startswith(BEDROCK_MODEL_CALLS):
        raise _refusal("botocore", "send it with anthropic.AnthropicBedrock, or ")
    return call(client, operation_name, api_params)


def _urllib(send: Function, handler: Any, http_class: Any, req: Any, **options: Any) -> Any:
    _refuse_a_model_call("urllib", req.get_method(), req.full_url, req.headers, req.data)
    return send(handler, http_class, req, **options)


def _urllib3(
    send: Function,
    pool: Any,
    method: str,
    url: str,
    body: object = None,
    headers: Any = None,
    *arguments: Any,
    **options: Any,
) -> Any:
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    whole = f"{pool.scheme}://{host}{url}" if url.startswith("/") else url  # a proxy gets it whole
    _refuse_a_model_call("requests or urllib3", method, whole, headers, body)
    return send(pool, method, url, body, headers, *arguments, **options)


PATCHES = (
    Patch("aiohttp.client", "ClientSession._request", _aiohttp),
    Patch("botocore.client", "BaseClient._make_api_call", _botocore),
    Patch("urllib.request", "AbstractHTTPHandler.do_open", _urllib),
    Patch("urllib3.connectionpool", "HTTPConnectionPool.urlopen", _urllib3),
)
