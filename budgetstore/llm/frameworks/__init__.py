"""What `instrument` does about model calls that would not reach httpx inside their block.

Each module is the only one that knows its library's private names, and none imports its library.
"""

from contextlib import ExitStack

from budgetstore.llm.frameworks import dspy, google_genai, litellm, other_clients, threads
from budgetstore.llm.frameworks.patches import applied

PATCHES = [
    patch
    for module in (threads, other_clients, google_genai, litellm, dspy)
    for patch in module.PATCHES
]


def install() -> ExitStack:
    """Called by the first `instrument`. Closing the result undoes what this did."""
    return applied(PATCHES)
