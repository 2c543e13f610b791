"""What a request's method and address say: whether it is free, and whether it calls a model."""

import re
from functools import lru_cache

from genai_prices.data_snapshot import get_snapshot

from budgetstore.llm.wires.wire import Request

FREE_POSTS = re.compile(
    r"""(
        /messages/count_tokens | /responses/input_tokens | :countTokens | :computeTokens
        | /count-tokens(:rawPredict)? | /v1/(de)?tokenize
        | /moderations | [/:]cancel | /oauth/token
        | /(v1\w*|openai)/files | /uploads(/[^/]+/(parts|complete))?
        | /conversations(/conv_[^/]+(/items)?)? | /chat/completions/chatcmpl-[^/]+
    )$""",
    re.VERBOSE,
)
# The paid endpoints of model APIs, as a gateway or a cloud's shared host may serve them.
PAID_POSTS = re.compile(
    r"""(
        /completions | /responses(/compact)? | /embeddings | /v1/messages | /batches | /rerank
        | /images/(generations|edits|variations) | /audio/(speech|transcriptions|translations)
        | /v2/chat | /v[12]/embed | /v1/videos
        | /fine_tuning/jobs | /batchPredictionJobs
        | /(v1\w*|locations/[^/]+)/(interactions|decisions|cachedContents|tuningJobs)
        | :\w*[gG]enerateContent | /models/[^/]+:(generate\w+|\w*[eE]mbed\w+|\w*[pP]redict\w*)
        | /model/.+/(invoke|invoke-with-response-stream|converse|converse-stream)
    )/?$""",
    re.VERBOSE,
)
# genai-prices names a provider for these hosts, but they also serve other APIs, or anyone's own.
SHARED_HOSTS = re.compile(
    r"(?<!generativelanguage)(?<!claude)\.googleapis\.com$"
    r"|\.(azure-api\.net|cognitiveservices\.azure\.com|modal\.(run|direct))$"
)
OTHER_HOSTS = re.compile(
    r"^(router\.huggingface\.co|api\.together\.ai|\w+\.api\.openai\.com)$"
    r"|^(bedrock-mantle|aws-external-anthropic)\.[\w-]+\.api\.aws$"
)
VERTEX = re.compile(r"aiplatform\.(\w+\.rep\.)?googleapis\.com$")


def is_free(request: Request) -> bool:
    if request.method == "POST":
        path = request.url.path
        if request.url.host.endswith("mistral.ai") and "/conversations" in path:
            return False  # Mistral's conversations run a model, unlike OpenAI's
        return FREE_POSTS.search(path) is not None
    return request.method in ("GET", "HEAD", "DELETE") and "upgrade" not in request.headers


def is_model_call(request: Request) -> bool:
    """Whether a request goes to a paid endpoint of a model API. This never reads the body.

    At an unknown host the path is only a hint, so `read` may still raise NotAModelCall.
    """
    if request.method != "POST" and "upgrade" not in request.headers:
        return False
    may_cost = serves_only_models(request.url.host) or PAID_POSTS.search(request.url.path)
    return bool(may_cost) and not is_free(request)


@lru_cache(maxsize=1_024)
def serves_only_models(host: str) -> bool:
    patterns = (provider.api_pattern for provider in get_snapshot().providers)
    return not SHARED_HOSTS.search(host) and (
        OTHER_HOSTS.search(host) is not None
        or any(re.match(p, f"https://{host}/") for p in patterns)
    )


def is_a_provider(host: str) -> bool:
    return serves_only_models(host) or VERTEX.search(host) is not None
