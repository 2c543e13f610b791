"""Keeps a whole process, and the SDKs and frameworks in it, away from every other host."""

import atexit
import os
import shutil
import sys
import tempfile

SETTINGS_THAT_NAME_A_HOST = (
    *("ANTHROPIC_", "AWS_", "AZURE_", "GEMINI_", "GOOGLE_", "OPENAI_"),
    *("LANGCHAIN_", "LANGSMITH_", "LITELLM_"),
)
SWITCHES = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_MODE": "PRODUCTION",  # otherwise litellm reads a .env file
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}

blocked_hosts = []  # a framework may swallow the error, so tests check this list too


def stay_on_loopback():
    for name in list(os.environ):
        if name.startswith(SETTINGS_THAT_NAME_A_HOST) or name.lower().endswith("_proxy"):
            del os.environ[name]
    cache = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, cache, ignore_errors=True)
    os.environ.update(SWITCHES, DSPY_CACHEDIR=cache)
    sys.addaudithook(_block_other_hosts)


def _block_other_hosts(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    database = os.environ.get("BUDGETSTORE_TEST_POSTGRES_URL", "")
    if host not in ("127.0.0.1", "::1", "localhost") and f"@{host}" not in database:
        blocked_hosts.append(host)
        raise PermissionError(f"a test tried to reach {host}")
