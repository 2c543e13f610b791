"""What a `charging` block has been charged, call by call."""

from dataclasses import dataclass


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
