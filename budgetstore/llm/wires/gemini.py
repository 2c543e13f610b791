"""Gemini's generateContent. Its server takes each field in camelCase or in snake_case."""

from budgetstore.llm.wires.wire import Json, Request, Wire, named, only, positive, text_of


class GenerateContent(Wire):
    maker = "google"
    usage_field = "usageMetadata"
    output = streamed_output = text_of("text")

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        return True  # no application has such a path

    def model_in(self, path: str) -> str:
        return path.rpartition("/")[2].rpartition(":")[0]

    def read_request(self, path: str) -> None:
        self.streams = path.endswith(":streamGenerateContent")
        config = self.body.get("generationConfig") or self.body.get("generation_config") or {}
        self.cap = positive(config.get("maxOutputTokens") or config.get("max_output_tokens"))
        self.choices = positive(config.get("candidateCount") or config.get("candidate_count")) or 1

    def write_cap(self, cap: int, provider: str) -> None:
        config = self.body.pop("generation_config", None) or self.body.get("generationConfig") or {}
        config.pop("max_output_tokens", None)
        self.body["generationConfig"] = config | {"maxOutputTokens": cap}
        self.changed.add("maxOutputTokens")

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        path = request.url.path.rpartition(":")[0] + ":countTokens"
        url = str(request.url.copy_with(path=path).copy_remove_param("alt"))
        if "/publishers/" not in path:
            return url, {"generateContentRequest": self.body | {"model": f"models/{self.model}"}}
        if self.body.get("cachedContent") or self.body.get("cached_content"):
            return None  # Vertex's count takes no cache
        names = "contents tools systemInstruction system_instruction"
        return url, only(self.body, f"{names} generationConfig generation_config")

    def is_cut(self, reply: Json) -> bool:
        return any(c.get("finishReason") == "MAX_TOKENS" for c in reply.get("candidates") or ())

    def tier(self, reply: Json) -> dict[str, str]:
        served = (reply.get("usageMetadata") or {}).get("serviceTier")
        asked = self.body.get("serviceTier") or self.body.get("service_tier")
        return named("service_tier", served or asked)

    def assemble(self, first: Json, last: Json) -> tuple[Json, bool]:
        return last, all(each.get("finishReason") for each in last.get("candidates") or ())
