"""Recognizing a request's API format. A request that is neither free nor known is refused."""

import json
import re

import httpx2

from budgetstore.llm.refusals import UnmeteredError
from budgetstore.llm.wires.anthropic import Messages
from budgetstore.llm.wires.gemini import GenerateContent
from budgetstore.llm.wires.openai import Chat, Embeddings, Responses
from budgetstore.llm.wires.wire import Wire

METERED: dict[str, type[Wire]] = {
    "/chat/completions": Chat,
    "/responses": Responses,
    "/embeddings": Embeddings,
    "/v1/messages": Messages,
    ":generateContent": GenerateContent,
    ":streamGenerateContent": GenerateContent,
}
FREE_POSTS = re.compile(
    r"""(
        /messages/count_tokens | /responses/input_tokens | :countTokens | :computeTokens
        | /moderations | [/:]cancel | /oauth/token
        | /(v1\w*|openai)/files | /uploads(/[^/]+/(parts|complete))?
        | /conversations(/[^/]+(/items)?)? | /chat/completions/chatcmpl-[^/]+
    )$""",
    re.VERBOSE,
)


def is_free(request: httpx2.Request) -> bool:
    if request.method == "POST":
        path = request.url.path
        if request.url.host.endswith("mistral.ai") and "/conversations" in path:
            return False  # Mistral's conversations run a model, unlike OpenAI's
        return FREE_POSTS.search(path) is not None
    return request.method in ("GET", "HEAD", "DELETE") and "upgrade" not in request.headers


def read(request: httpx2.Request) -> Wire:
    """Parse a paid request. Raises UnmeteredError, which never quotes the body or the query."""
    path = request.url.path.rstrip("/")
    kind = next((kind for end, kind in METERED.items() if path.endswith(end)), None)
    refused = f"{request.method} {path!r:.200} cannot be metered"
    if kind is None or request.method != "POST":
        raise UnmeteredError(
            f"{refused} and may cost money; send it with a plain client, inside budget.spend()"
        )
    try:
        return kind(path, json.loads(request.content))
    except (json.JSONDecodeError, UnicodeError, RecursionError, AttributeError, TypeError):
        raise UnmeteredError(f"{refused}: its body is not the JSON that is expected") from None
    except ValueError as problem:
        raise UnmeteredError(f"{refused}: {problem}") from None
