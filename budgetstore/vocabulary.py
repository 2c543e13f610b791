"""The library's enumerations. Their values are stored in the tables."""

from enum import StrEnum, auto
from typing import Literal

ERASED = "erased"  # this key in a budget's `suspension` marks it as permanently erased
PRICE = "cost:price"  # a credit's price is in this name's unit, which falls back on that of `cost`


class EventKind(StrEnum):
    AUTHORIZE = auto()
    CAPTURE = auto()
    RELEASE = auto()
    REVERSE = auto()
    CANCEL_BEFORE_DISPATCH = auto()
    RECONCILE = auto()
    CONSUME = auto()
    MARK_RESERVED = auto()
    GROW = auto()
    CORRECTION = auto()
    BUDGET_CREATED = auto()
    BUDGET_CANCELLED = auto()
    BUDGET_SUSPENDED = auto()
    BUDGET_RESUMED = auto()
    BUDGET_ERASED = auto()
    PLAN_SET = auto()
    PLAN_SCHEDULED = auto()
    LIMITS_SET = auto()
    TOP_UP = auto()
    THRESHOLD = auto()
    THRESHOLD_ARMED = auto()
    FREE = auto()
    FREE_UNDONE = auto()
    CREDIT = auto()
    REVOKE = auto()
    DEBT_PAID = auto()
    BALANCE = auto()


class LineKind(StrEnum):
    """What a line of a statement is for."""

    GRANTED = auto()
    CREDITED = auto()
    USED = auto()
    REFUNDED = auto()
    LAPSED = auto()
    REVOKED = auto()
    BILLED = auto()  # postpaid use, which puts the balance back to 0


class Disposition(StrEnum):
    OPEN = auto()
    RELEASED = auto()
    REVERSED = auto()
    RECONCILED = auto()


class InvocationState(StrEnum):
    ABSENT = auto()
    AUTHORIZED = auto()
    DENIED = auto()
    CAPTURED = auto()
    REVERSED = auto()


class MonetaryState(StrEnum):
    NONE = auto()
    EXPOSED = auto()
    RELEASED = auto()
    REVERSED = auto()
    RECONCILED = auto()


class Period(StrEnum):
    MINUTE = auto()
    HOUR = auto()
    DAY = auto()
    WEEK = auto()
    MONTH = auto()
    QUARTER = auto()
    YEAR = auto()
    LIFETIME = auto()


Per = Period | Literal["minute", "hour", "day", "week", "month", "quarter", "year", "lifetime"]


class LimitKind(StrEnum):
    LIFETIME = auto()
    PERIODIC = auto()
    ROLLING = auto()
    CONCURRENT = auto()
    ALLOWANCE = auto()


class Reason(StrEnum):
    """Why a limit refuses, from the mildest to the gravest."""

    IN_FLIGHT = auto()  # the request would fit if no holds were open
    EXHAUSTED = auto()  # the request would not fit even if no holds were open
    TOO_LARGE = auto()  # the request is larger than the whole limit


class GuaranteeLevel(StrEnum):
    SINGLE_NODE_ATOMIC = auto()
    HA_LINEARIZABLE = auto()
    PARTITION_ESCROWED = auto()
    ADVISORY_POSTHOC = auto()


class AuthorityProfile(StrEnum):
    AUTHORITATIVE_HOLD_EVENT = auto()


class MeteringProfile(StrEnum):
    MAX_COST_PREAUTHORIZE_THEN_RECONCILE_ACTUAL = auto()
