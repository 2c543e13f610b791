"""Embeddings, in OpenAI's format, Google's and Bedrock's."""

from budgetstore.llm.wires.formats.bedrock import Bedrock
from budgetstore.llm.wires.wire import NO_CAP_FIELD, Json, Part, Reader, Wire, text_of

BATCHES = ("input", "inputs", "texts", "requests", "instances")


class Embeddings(Wire):
    maker, flavor = "openai", "embeddings"
    priced_by = ({"input_mtok"},)
    stand_in = "text-embedding-3-large"
    output = streamed_output = text_of("no text")
    cap, least_cap = 0, NO_CAP_FIELD

    def read_request(self) -> None:
        batches = (each for each in map(self.body.get, BATCHES) if isinstance(each, list))
        self.reach.prompts = max(map(len, batches), default=1)

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        usage = reply["usage"]  # Voyage reports only the total
        counts = (
            read(reply) if "prompt_tokens" in usage else {"input_tokens": usage["total_tokens"]}
        )
        return [Part(counts, reply.get("model"))]


class GoogleEmbeddings(Embeddings):
    maker, flavor = "google", "default"

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        return not path.endswith(":predict") or super().has_its_shape(path, body)

    def named_model(self) -> object:
        return self.path.rpartition("/")[2].rpartition(":")[0]

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        if "predictions" in reply:
            each = (one["embeddings"]["statistics"]["token_count"] for one in reply["predictions"])
            return [Part({"input_tokens": sum(each)})]
        usage = reply["usageMetadata"]  # a batch spells the field for the modalities differently
        details = {"promptTokensDetails": usage.get("promptTokenDetails")}
        return [Part(read({"usageMetadata": details | usage}))]


class BedrockEmbeddings(Bedrock, Embeddings):
    maker, flavor = "aws", "default"

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        return [Part({"input_tokens": reply["inputTextTokenCount"]})]
