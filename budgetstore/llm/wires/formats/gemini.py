"""Gemini's generateContent. Its server takes each field in camelCase or in snake_case."""

import re
from typing import Any

from budgetstore.llm.wires.reach import TOOL_PREAMBLE, TOOLSET_PREAMBLE
from budgetstore.llm.wires.wire import (
    VERTEX_TIER,
    Json,
    Part,
    Reader,
    Request,
    Wire,
    named,
    only,
    positive,
    text_of,
)

TRAFFIC = {"ON_DEMAND_PRIORITY": "priority", "ON_DEMAND_FLEX": "flex"}
BILLED_BY_PROMPT = re.compile(r"gemini-[12]\.")  # later models are billed for each search


class GenerateContent(Wire):
    maker = "google"
    usage_field, in_usage = "usageMetadata", b"TokenCount"
    output = streamed_output = text_of("text")

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        return True  # no application has such a path

    def named_model(self) -> object:
        return self.path.rpartition("/")[2].rpartition(":")[0]

    def read_request(self) -> None:
        body, reach = self.body, self.reach
        self.streams = self.path.endswith(":streamGenerateContent")
        config = _field(body, "generationConfig") or {}
        self.cap = positive(_field(config, "maxOutputTokens"))
        self.choices = positive(_field(config, "candidateCount")) or 1
        reach.kept_context = bool(_field(body, "cachedContent"))
        tools = body.get("tools") or []
        kinds = {
            kind.replace("_", "").lower()
            for tool in ([tools] if isinstance(tools, dict) else tools)
            for kind in tool
        }
        self.noteworthy = b'"webSearchQueries"' if kinds else None
        reach.preamble += TOOL_PREAMBLE * bool(kinds) + TOOLSET_PREAMBLE * ("computeruse" in kinds)
        for kind in kinds - {"functiondeclarations", "computeruse"}:
            if not kind.startswith("googlesearch"):
                reach.add_server_tool()
            elif BILLED_BY_PROMPT.match(self.model):
                reach.add_server_tool("web_searches", 1)
            else:
                reach.add_server_tool("web_searches")

    def write_cap(self, cap: int, seller: str | None) -> None:
        config = self.body.pop("generation_config", None) or self.body.get("generationConfig") or {}
        config.pop("max_output_tokens", None)
        self.body["generationConfig"] = config
        self._set(config, "maxOutputTokens", cap)

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        path = self.path.rpartition(":")[0] + ":countTokens"
        url = str(request.url.copy_with(path=path).copy_remove_param("alt"))
        if "/publishers/" not in path:
            return url, {"generateContentRequest": self.body | {"model": f"models/{self.model}"}}
        if self.reach.kept_context:
            return None  # Vertex's count takes no cache
        names = "contents tools systemInstruction system_instruction"
        return url, only(self.body, f"{names} generationConfig generation_config")

    def tier(self, reply: Json) -> dict[str, str]:
        usage = reply.get("usageMetadata") or {}
        if traffic := usage.get("trafficType"):  # Vertex AI names the tier in its own way
            return named("service_tier", TRAFFIC.get(traffic))
        asked = _field(self.body, "serviceTier") or self.headers.get(VERTEX_TIER)
        return named("service_tier", usage.get("serviceTier") or asked)

    def assemble(self, first: Json, last: Json, notes: list[Json]) -> tuple[Json, bool]:
        candidates = last.get("candidates") or []
        grounded = [each for note in notes for each in note.get("candidates") or ()]
        is_final = all(each.get("finishReason") for each in candidates)
        return last | {"candidates": grounded + candidates}, is_final

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        queries = {
            query
            for candidate in reply.get("candidates") or ()
            for query in (candidate.get("groundingMetadata") or {}).get("webSearchQueries") or ()
            if query
        }
        searches = min(len(queries), 1) if BILLED_BY_PROMPT.match(self.model) else len(queries)
        return [Part(read(reply) | {"web_searches": searches}, reply.get("modelVersion"))]


def _field(fields: Json, name: str) -> Any:
    return fields.get(name) or fields.get(_SNAKE_CASE[name])


_SNAKE_CASE = {
    "generationConfig": "generation_config",
    "maxOutputTokens": "max_output_tokens",
    "candidateCount": "candidate_count",
    "cachedContent": "cached_content",
    "serviceTier": "service_tier",
}
