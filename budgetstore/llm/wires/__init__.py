"""Recognizing a request's API format. A request that is neither free nor known is refused."""

import json

from budgetstore.llm.refusals import UnmeteredError
from budgetstore.llm.wires.anthropic import Messages
from budgetstore.llm.wires.endpoints import is_a_provider, is_free, is_model_call
from budgetstore.llm.wires.gemini import GenerateContent
from budgetstore.llm.wires.openai import Chat, Embeddings, Responses
from budgetstore.llm.wires.wire import UNREADABLE, Request, Wire

__all__ = ["NotAModelCall", "is_free", "is_model_call", "read"]

METERED: dict[str, type[Wire]] = {
    "/chat/completions": Chat,
    "/responses": Responses,
    "/embeddings": Embeddings,
    "/v1/messages": Messages,
    ":generateContent": GenerateContent,
    ":streamGenerateContent": GenerateContent,
}


class NotAModelCall(UnmeteredError):
    """The host is no known provider, and the body is not shaped like a request to a model."""


def read(request: Request) -> Wire:
    """Parse a paid request, and change nothing.

    Raises UnmeteredError, or its subclass NotAModelCall. Neither quotes the body or the query.
    """
    path = request.url.path.rstrip("/")
    kind = next((kind for end, kind in METERED.items() if path.endswith(end)), None)
    try:
        body = json.loads(request.content)
    except UNREADABLE:
        body = None
    is_for_a_model = is_a_provider(request.url.host) or (
        isinstance(body, dict) and (kind or Wire).has_its_shape(path, body)
    )
    refusal = UnmeteredError if is_for_a_model else NotAModelCall
    refused = f"{request.method} {path!r:.200} cannot be metered"
    if kind is None or request.method != "POST":
        raise refusal(
            f"{refused} and may cost money; send it with a plain client, inside budget.spend()"
        )
    try:
        wire = kind(path, body)
    except (AttributeError, TypeError):
        raise refusal(f"{refused}: its body is not the JSON that is expected") from None
    except ValueError as problem:
        raise refusal(f"{refused}: {problem}") from None
    if not is_for_a_model:
        raise refusal(f"{refused}: its body is not the JSON that is expected")
    return wire
