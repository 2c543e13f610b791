"""How a refusal gets through an SDK.

An SDK may take an error from its transport for a network failure, and try again. So a request
that is not sent gets a made-up 402 instead, which carries the real error for `charging` to raise.
Some frameworks keep only the message of that reply, so the message has a label for the error too.
"""

import re
import secrets
from string import ascii_lowercase
from types import ModuleType
from weakref import WeakValueDictionary

import httpx2

from budgetstore import BudgetExceededError, BudgetStoreError
from budgetstore.llm import payers

CARRIED = "budgetstore.refusal"
# These frameworks wrap an SDK's error, so look inside theirs. The user's own wrappers are kept.
FRAMEWORKS = ("dspy", "instructor", "langchain", "litellm", "pydantic_ai")

_QUOTED_LABEL = re.compile(r"did not send this request \(([a-z]+)\)")
_labelled: WeakValueDictionary[str, BudgetStoreError] = WeakValueDictionary()


class UnmeteredError(BudgetStoreError):
    """A request that may cost money was not sent, because it could not be charged."""


def payment_required(refusal: BudgetStoreError, http: ModuleType) -> httpx2.Response:
    """A reply that each provider's SDK reads as an error, and that none retries."""
    details = {
        "type": type(refusal).__name__,
        "code": 402,
        "status": "PAYMENT_REQUIRED",
        "message": f"budgetstore did not send this request ({_label(refusal)}): {refusal}",
    }
    response: httpx2.Response = http.Response(
        402,
        headers={"x-should-retry": "false"},
        json={"type": "error", "error": details},
        extensions={CARRIED: refusal},
    )
    return response


def _label(refusal: BudgetStoreError) -> str:
    # It has no digits, since litellm takes "429" or "403" anywhere in a message for a status.
    label = "".join(secrets.choice(ascii_lowercase) for _ in range(10))
    _labelled[label] = refusal
    if (payer := payers.current.get()) is not None:
        payer.refusals.append(refusal)
    return label


def refusal_in(error: BaseException) -> BudgetStoreError | None:
    """The refusal behind an SDK's or a framework's error, or None if it has another cause."""
    if isinstance(error, BudgetExceededError | UnmeteredError):
        return error
    extensions = getattr(getattr(error, "response", None), "extensions", None)
    if isinstance(extensions, dict) and CARRIED in extensions:
        refusal: BudgetStoreError = extensions[CARRIED]
        return refusal
    if not type(error).__module__.startswith(FRAMEWORKS):
        return None
    if quoted := _QUOTED_LABEL.search(str(error)):
        return _labelled.get(quoted[1])
    cause = error.__cause__
    return None if cause is None or cause is error else refusal_in(cause)


def unwrapped(error: BaseException) -> BaseException:
    """Replace an SDK's error with the refusal that it carries, also inside an exception group."""
    if not isinstance(error, BaseExceptionGroup):
        return refusal_in(error) or error
    members = tuple(map(unwrapped, error.exceptions))
    return error if members == error.exceptions else error.derive(members)
