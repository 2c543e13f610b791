"""Amazon Bedrock's Converse, and its InvokeModel for Anthropic's models."""

from budgetstore.llm.wires.formats.anthropic import Messages
from budgetstore.llm.wires.reach import TOOL_PREAMBLE
from budgetstore.llm.wires.wire import (
    Json,
    Part,
    Reader,
    Request,
    Unbounded,
    Wire,
    named,
    positive,
    text_of,
)


class Bedrock(Wire):
    """What Bedrock's formats share. The model is in the path, and may be an ARN with slashes."""

    framing = "aws"

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        return not body.keys().isdisjoint(("messages", "inputText", "texts", "promptVariables"))

    def named_model(self) -> object:
        return self.path.partition("/model/")[2].rpartition("/")[0]

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        return None  # it would need a signature of its own


class InvokedMessages(Bedrock, Messages):
    def read_request(self) -> None:
        if "anthropic_version" not in self.body:
            raise Unbounded("InvokeModel has a format for each maker of models; use Converse")
        super().read_request()
        self.streams = self.path.endswith("-stream")

    def tier(self, reply: Json) -> dict[str, str]:
        asked = self.headers.get("x-amzn-bedrock-service-tier")
        return super().tier(reply) | named("service_tier", asked)

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        # The reply's name for the model does not say whether the regional price applies.
        return super().parts(reply | {"model": None}, read)


class Converse(Bedrock):
    maker, in_usage = "aws", b"Tokens"
    output, streamed_output = text_of("text"), text_of("text", "input", within="delta")

    def read_request(self) -> None:
        body, reach = self.body, self.reach
        self.streams = self.path.endswith("-stream")
        self.cap = positive((body.get("inferenceConfig") or {}).get("maxTokens"))
        own_fields = body.get("additionalModelRequestFields") or {}
        self.least_cap = (
            positive((own_fields.get("thinking") or {}).get("budget_tokens")) or 0
        ) + 1
        tools = (body.get("toolConfig") or {}).get("tools") or ()
        if tools or own_fields.get("tools"):
            reach.add_tools(own_fields.get("tools") or ())
        if body.get("outputConfig"):
            reach.preamble += TOOL_PREAMBLE
        if any("systemTool" in tool for tool in tools):
            reach.add_server_tool()
        reach.kept_context = ":prompt/" in self.model

    def write_cap(self, cap: int, seller: str | None) -> None:
        self.body["inferenceConfig"] = config = self.body.get("inferenceConfig") or {}
        self._set(config, "maxTokens", cap)

    def tier(self, reply: Json) -> dict[str, str]:
        tier = reply.get("serviceTier") or self.body.get("serviceTier") or {}
        return named("service_tier", tier.get("type"))
