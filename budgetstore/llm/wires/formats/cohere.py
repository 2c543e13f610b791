"""Cohere's Chat and Embed."""

from budgetstore.llm.wires.formats.embeddings import Embeddings
from budgetstore.llm.wires.reach import TOOL_PREAMBLE
from budgetstore.llm.wires.wire import Json, Part, Reader, Wire, positive, text_of


class Chat(Wire):
    maker = "cohere"
    telltales = ("messages",)
    output = text_of("text", "thinking", "arguments", "tool_plan")
    streamed_output = text_of("text", "thinking", "arguments", "tool_plan", within="delta")

    def read_request(self) -> None:
        self.cap = positive(self.body.get("max_tokens"))
        if any(map(self.body.get, ("tools", "documents", "response_format"))):
            self.reach.preamble += TOOL_PREAMBLE

    def write_cap(self, cap: int, seller: str | None) -> None:
        self._set(self.body, "max_tokens", cap)

    def assemble(self, first: Json, last: Json, notes: list[Json]) -> tuple[Json, bool]:
        return last["delta"], True


class Embed(Embeddings):
    maker = "cohere"
    telltales = ("texts", "inputs", "images")

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        return [Part(read(reply))]
