"""What a request can make its provider use, beyond the request's own bytes and output cap."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

TOOL_PREAMBLE = 2_048  # tokens that a provider may add to explain tools or a schema to its model
TOOLSET_PREAMBLE = 8_192  # Anthropic's browser toolset adds 6,610
# Nothing in a request bounds the tools that a provider runs itself, so these are allowances.
SERVER_TOOL_TOKENS, SERVER_SEARCHES = 100_000, 10
MOST_USES = 1_000  # a higher `max_uses` is a way to say that there is no limit

DESCRIBED_BY_CALLER = (None, "function", "custom", "namespace")
# The provider describes these tools to its model, and the caller runs them.
RUN_BY_CALLER = re.compile(r"bash_|text_editor_|computer|browser_|memory_|local_shell|apply_patch")


class Run(NamedTuple):
    """A further run of a model on the whole prompt, such as a fallback's or an advisor's."""

    model: str | None = None  # if None, the request's own
    cap: int | None = None  # if None, the request's own
    tier: tuple[tuple[str, str], ...] = ()  # these replace the request's settings
    reads_prompt: bool = True  # if not, the run reads only what the first run wrote


@dataclass(slots=True)
class Reach:
    preamble: int = 0  # input tokens that the provider adds, and that its free count includes
    added_input: int = 0  # input tokens that the free count does not include
    added_output: int = 0  # output tokens that the output cap does not limit
    kept_context: bool = False  # the request refers to input that only the provider has
    uploads: int = 0  # images that are sent as files of a form
    prompts: int = 1  # the inputs in the request, of which each may fill the context window
    cache: str | None = None  # the longest cache lifetime that may be billed: "short" or "long"
    units: dict[str, int] = field(default_factory=dict)  # such as searches, or seconds of audio
    substitutes: list[str] = field(default_factory=list)  # models that may answer instead
    runs: list[Run] = field(default_factory=list)

    def add_tools(self, tools: Iterable[dict[str, Any]]) -> None:
        """Allow for tools in OpenAI's or Anthropic's form."""
        self.preamble += TOOL_PREAMBLE
        for tool in tools:
            kind = tool.get("type") if isinstance(tool, dict) else None
            if kind in DESCRIBED_BY_CALLER:
                continue
            if RUN_BY_CALLER.match(kind):
                self.preamble += TOOLSET_PREAMBLE if "toolset" in kind else TOOL_PREAMBLE
            elif "search" in kind and not kind.startswith("tool_search"):
                unit = "storage_searches" if kind == "file_search" else "web_searches"
                self.add_server_tool(unit, int(tool.get("max_uses") or SERVER_SEARCHES))
            else:
                self.add_server_tool()

    def add_server_tool(self, unit: str | None = None, uses: int = SERVER_SEARCHES) -> None:
        self.added_input = max(self.added_input, SERVER_TOOL_TOKENS)
        if unit is not None:
            self.units[unit] = max(self.units.get(unit, 0), min(uses, MOST_USES))
