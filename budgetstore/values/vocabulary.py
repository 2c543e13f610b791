"""The library's closed sets of words. Their values are what the tables store."""

from enum import StrEnum, auto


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
    LIMITS_SET = auto()
    TOP_UP = auto()
    THRESHOLD = auto()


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
    HOUR = auto()
    DAY = auto()
    WEEK = auto()
    MONTH = auto()
    YEAR = auto()
    LIFETIME = auto()


class GuaranteeLevel(StrEnum):
    SINGLE_NODE_ATOMIC = auto()
    HA_LINEARIZABLE = auto()
    PARTITION_ESCROWED = auto()
    ADVISORY_POSTHOC = auto()


class AuthorityProfile(StrEnum):
    AUTHORITATIVE_HOLD_EVENT = auto()


class MeteringProfile(StrEnum):
    MAX_COST_PREAUTHORIZE_THEN_RECONCILE_ACTUAL = auto()
