"""Grants, and the authority under which they are spent."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

from budgetstore.values import checks, ids


class GrantTerms(NamedTuple):
    """A grant's fields, already checked, in a form that is cheap to rebuild from a row."""

    account: str
    capability_id: str
    grant_index: int
    max_invocations: int | None = None
    max_cost_per_invocation: int | None = None
    max_total_cost: int | None = None


@dataclass(frozen=True)
class Grant:
    """Permission to spend, with its caps. A cap of 0 allows nothing, and None means no cap.

    Usage is counted for each (capability_id, grant_index). Each call is checked against the caps of
    the grant that it passes.
    """

    capability_id: str
    _: KW_ONLY
    grant_index: int = 0
    max_invocations: int | None = None
    max_cost_per_invocation: int | None = None
    max_total_cost: int | None = None

    def __post_init__(self) -> None:
        _ = self.terms

    @cached_property
    def terms(self) -> GrantTerms:
        capability_id = checks.text("capability_id", self.capability_id)
        index = checks.amount("grant_index", self.grant_index)
        caps = (
            None if getattr(self, cap) is None else checks.amount(cap, getattr(self, cap))
            for cap in GrantTerms._fields[3:]
        )
        return GrantTerms(ids.grant_account(capability_id, index), capability_id, index, *caps)

    def hold_id(self, request_id: str) -> str:
        """The id of the hold that `authorize` makes for this request."""
        return ids.grant_hold(checks.text("request_id", request_id), self.terms.account)


@dataclass(frozen=True, slots=True)
class Authority:
    """The identity of a writer, which is recorded on every hold and event that it makes."""

    authority_id: str
    lease_id: str
    epoch: int

    def __post_init__(self) -> None:
        for name in ("authority_id", "lease_id"):
            object.__setattr__(self, name, checks.text(name, getattr(self, name)))
        object.__setattr__(self, "epoch", checks.amount("epoch", self.epoch))


DEFAULT_AUTHORITY = Authority("budgetstore", "single-node", 1)
