"""Recognizing a request's API format. A request that is neither free nor known is refused."""

import re

from budgetstore.llm.refusals import UnmeteredError
from budgetstore.llm.wires.endpoints import is_a_provider, is_free, is_model_call
from budgetstore.llm.wires.formats import (
    anthropic,
    audio,
    bedrock,
    chat,
    cohere,
    embeddings,
    gemini,
    images,
    responses,
)
from budgetstore.llm.wires.wire import UNREADABLE, Request, Unbounded, Wire

__all__ = ["NotAModelCall", "is_free", "is_model_call", "read"]

# Each format, by the end of its path. The first that matches is taken.
METERED: dict[str, type[Wire]] = {
    r"/chat/completions": chat.Chat,
    r"/responses": responses.Responses,
    r"/v1/messages": anthropic.Messages,
    r":(generate|streamGenerate)Content": gemini.GenerateContent,
    r"/embeddings": embeddings.Embeddings,
    r"/completions": chat.Completions,
    r"/responses/compact": responses.Compaction,
    r"/publishers/anthropic/models/[^/]+:(raw|streamRaw)Predict": anthropic.VertexMessages,
    r":(embedContent|batchEmbedContents)|embedding[^/]*:predict": embeddings.GoogleEmbeddings,
    r"/model/.+/converse(-stream)?": bedrock.Converse,
    r"/model/.*embed[^/]*/invoke": embeddings.BedrockEmbeddings,
    r"/model/.+/invoke(-with-response-stream)?": bedrock.InvokedMessages,
    r"/images/(generations|edits)": images.Images,
    r"/audio/speech": audio.Speech,
    r"/audio/(transcriptions|translations)": audio.Transcription,
    r"/v2/chat": cohere.Chat,
    r"/v[12]/embed": cohere.Embed,
}
_ENDINGS = [(re.compile(f"(?:{end})$").search, kind) for end, kind in METERED.items()]


class NotAModelCall(UnmeteredError):
    """The host is no known provider, and the body is not shaped like a request to a model."""


def read(request: Request) -> Wire:
    """Parse a paid request, and change nothing.

    Raises UnmeteredError, or its subclass NotAModelCall. Neither quotes the body or the query.
    """
    path = request.url.path.rstrip("/")
    kind = next((kind for ends, kind in _ENDINGS if ends(path)), Wire)
    try:
        body = kind.parse(request)
    except UNREADABLE:
        body = None
    has_its_shape = isinstance(body, dict) and kind.has_its_shape(path, body)
    is_for_a_model = has_its_shape or is_a_provider(request.url.host)
    problem = ": its body is not the JSON that is expected"
    if kind is Wire or request.method != "POST":
        problem = " and may cost money; send it with a plain client, inside budget.spend()"
    elif body is not None:
        try:
            wire = kind(request, path, body)
            if is_for_a_model:
                return wire
        except Unbounded as cause:
            problem = f": {cause}"
        except UNREADABLE:
            pass  # Python's own message could quote the body
    refusal = UnmeteredError if is_for_a_model else NotAModelCall
    raise refusal(f"{request.method} {path!r:.200} cannot be metered{problem}")
