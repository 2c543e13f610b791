"""What a `charging` block has been charged, call by call."""

import threading
from dataclasses import dataclass

from budgetstore.rules.holds.fitting import NANO_DOLLARS


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """One request to a model. `cost` is in nano-dollars.

    `input_tokens` includes `cached_tokens`, and `output_tokens` includes `reasoning_tokens`.
    """

    model: str
    provider: str
    cost: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False  # the provider did not report its usage
    cut: bool = False  # the answer stopped at an output cap that budgetstore had set
    hold_id: str | None = None  # None in a worst case, which has yet to be held


class Bill:
    """The `calls` of a block, in the order in which they ended, and their `cost` in nano-dollars.

    It includes the calls of inner blocks for the same budget, or for one below it.
    """

    def __init__(self) -> None:
        self.cost = 0
        self.calls: list[Call] = []
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<Bill of {NANO_DOLLARS.format(self.cost)} for {len(self.calls)} calls>"

    def add(self, call: Call, replacing: Call | None = None) -> None:
        """List a call. A stream that is read further after being charged replaces its entry."""
        with self._lock:
            if replacing is not None and replacing in self.calls:
                self.calls[self.calls.index(replacing)] = call
                self.cost -= replacing.cost
            else:
                self.calls.append(call)
            self.cost += call.cost
