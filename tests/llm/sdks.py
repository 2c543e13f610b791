"""Each provider's own SDK, behind the same few calls. The SDKs check every reply's types.

An SDK takes seconds to import, so it is imported when a test uses it, not by every pytest worker.
"""

import httpx2

from budgetstore.llm import Price

MODEL = "house-model"
PRICES = {MODEL: Price(input=2, cached="0.20", cache_write="2.50", output=8)}
PROMPT = "Say something."
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}


def _stainless(kind, url, http, retries, **options):
    return kind(
        base_url=url, api_key="secret-key", http_client=http, max_retries=retries, **options
    )


class Chat:
    def __init__(self, url, http, is_async, retries=0, strict=True):
        import openai

        self.status_error, self.network_error = openai.APIStatusError, openai.APIConnectionError
        kind = openai.AsyncOpenAI if is_async else openai.OpenAI
        self.sdk = _stainless(kind, f"{url}/v1", http, retries, _strict_response_validation=strict)

    def send(self, *, model=MODEL, prompt=PROMPT, cap=100, tools=False, **options):
        if tools:
            function = {"name": "look_up", "parameters": SCHEMA}
            options["tools"] = [{"type": "function", "function": function}]
        if cap is not None:
            options["max_completion_tokens"] = cap
        messages = [{"role": "user", "content": prompt}]
        return self.sdk.chat.completions.create(model=model, messages=messages, **options)

    def text(self, reply):
        return reply.choices[0].message.content

    def piece(self, chunk):
        return chunk.choices[0].delta.content  # as most programs have it


class Responses(Chat):
    def send(self, *, model=MODEL, prompt=PROMPT, cap=100, tools=False, **options):
        if tools:
            function = {
                "type": "function",
                "name": "look_up",
                "parameters": SCHEMA,
                "strict": False,
            }
            options["tools"] = [function]
        if cap is not None:
            options["max_output_tokens"] = cap
        return self.sdk.responses.create(model=model, input=prompt, **options)

    def text(self, reply):
        return reply.output_text

    def piece(self, event):
        return event.delta if event.type == "response.output_text.delta" else None


class Messages:
    def __init__(self, url, http, is_async, retries=0, strict=True):
        import anthropic

        self.status_error = anthropic.APIStatusError
        self.network_error = anthropic.APIConnectionError
        kind = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
        self.sdk = _stainless(kind, url, http, retries, _strict_response_validation=strict)

    def send(self, *, model=MODEL, prompt=PROMPT, cap=100, tools=False, **options):
        if tools:
            options["tools"] = [{"name": "look_up", "input_schema": SCHEMA}]
        messages = [{"role": "user", "content": prompt}]
        return self.sdk.messages.create(model=model, messages=messages, max_tokens=cap, **options)

    def text(self, reply):
        return reply.content[0].text

    def piece(self, event):
        return getattr(event.delta, "text", None) if event.type == "content_block_delta" else None


class Gemini:
    def __init__(self, url, http, is_async, retries=0, strict=True):
        from google.genai import Client, errors, types

        self.status_error, self.network_error = errors.APIError, httpx2.TransportError
        options = types.HttpOptions(
            base_url=url,
            retry_options=types.HttpRetryOptions(attempts=retries + 1, max_delay=0.001),
            **{"httpx_async_client" if is_async else "httpx_client": http},
        )
        self.sdk = Client(api_key="secret-key", http_options=options)
        self._models = self.sdk.aio.models if is_async else self.sdk.models

    def send(
        self, *, model=MODEL, prompt=PROMPT, cap=100, tools=False, stream=False, n=None, **config
    ):
        if tools:
            function = {"name": "look_up", "parameters_json_schema": SCHEMA}
            config["tools"] = [{"function_declarations": [function]}]
        if "timeout" in config:
            config["http_options"] = {"timeout": int(config.pop("timeout") * 1_000)}
        config |= {"max_output_tokens": cap, "candidate_count": n}
        send = self._models.generate_content_stream if stream else self._models.generate_content
        return send(model=model, contents=prompt, config=config)

    def text(self, reply):
        return reply.candidates[0].content.parts[0].text

    piece = text


SDKS = {"chat": Chat, "responses": Responses, "messages": Messages, "gemini": Gemini}
