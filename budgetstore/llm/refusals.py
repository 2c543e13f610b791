"""How a refusal gets through an SDK.

An SDK may take an error from its transport for a network failure, and try again. So a request
that is not sent gets a made-up 402 instead, which carries the real error for `charging` to raise.
"""

from types import ModuleType

import httpx2

from budgetstore import BudgetStoreError

CARRIED = "budgetstore.refusal"
# These frameworks wrap an SDK's error, so look inside theirs. The user's own wrappers are kept.
FRAMEWORKS = ("pydantic_ai", "langchain")


class UnmeteredError(BudgetStoreError):
    """A request that may cost money was not sent, because it could not be charged."""


def payment_required(refusal: BudgetStoreError, http: ModuleType) -> httpx2.Response:
    """A reply that each provider's SDK reads as an error, and that none retries."""
    details = {
        "type": type(refusal).__name__,
        "code": 402,
        "status": "PAYMENT_REQUIRED",
        "message": f"budgetstore did not send this request: {refusal}",
    }
    response: httpx2.Response = http.Response(
        402,
        headers={"x-should-retry": "false"},
        json={"type": "error", "error": details},
        extensions={CARRIED: refusal},
    )
    return response


def refusal_in(error: BaseException) -> BudgetStoreError | None:
    """The refusal behind an SDK's or a framework's error, or None if it has another cause."""
    extensions = getattr(getattr(error, "response", None), "extensions", None)
    if isinstance(extensions, dict) and CARRIED in extensions:
        refusal: BudgetStoreError = extensions[CARRIED]
        return refusal
    if error.__cause__ is not None and type(error).__module__.startswith(FRAMEWORKS):
        return refusal_in(error.__cause__)
    return None


def unwrapped(error: BaseException) -> BaseException:
    """Replace an SDK's error with the refusal that it carries, also inside an exception group."""
    if not isinstance(error, BaseExceptionGroup):
        return refusal_in(error) or error
    members = tuple(map(unwrapped, error.exceptions))
    return error if members == error.exceptions else error.derive(members)
