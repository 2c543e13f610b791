"""The formats of hold ids, event ids and account keys.

An account is the row that a writer locks: one grant, or one whole tree. A hold id ends in its
account's name, escaped, so the account can be read back whatever the request id contains.
"""

import re
from functools import lru_cache
from hashlib import blake2b
from os import urandom
from secrets import token_hex

Usual = tuple[str, str, str]  # the account, hold id and event kind in a default event id

HOLD_PREFIXES = ("budget-hold:", "tree-hold:")  # each is followed by the request id

_STORE_MADE = re.compile(r"budgetstore-[0-9a-f]{32}")
_DERIVED = re.compile(
    rf":(authorize(:again|:rollback:\d+)?|capture-invocation:\d+|reconcile|reap:\w+"
    rf"|[\w-]+:{_STORE_MADE.pattern})"
)
_USUAL = re.compile(
    r"((?:budget|tree)-hold:.*:[0-9a-f]+(?:#\d+)?)"
    r":(?:(authorize|reconcile)|capture-invocation:\d+)",
    re.DOTALL,
)
_REQUESTED = re.compile(r"budget:.{32}:(?:top-up|free):(.+)", re.DOTALL)
_GRANT_INDEX = re.compile(r"0|[1-9][0-9]{0,18}")


def _escaped(name: str) -> str:
    return name.replace("%", "%25").replace(":", "%3A")


def digest(value: str) -> str:
    return blake2b(value.encode(), digest_size=16).hexdigest()


def fresh() -> str:
    return f"budgetstore-{token_hex(16)}"


def new_token() -> int:
    """A random number that marks one attempt to write. Never 0, which means "unwritten"."""
    return int.from_bytes(urandom(8)) >> 1 or 1


def is_fresh(request_id: str) -> bool:
    """Whether the store made this request id, rather than a caller."""
    return _STORE_MADE.fullmatch(request_id) is not None


def grant_account(capability_id: str, grant_index: int) -> str:
    return f"grant:{_escaped(capability_id)}:{grant_index}"


def is_grant(account: str) -> bool:
    return account.startswith("grant:")


@lru_cache(maxsize=4096)
def grant_of(account: str) -> tuple[str, int] | tuple[None, None]:
    """The capability id and index of a grant's account, or (None, None) for a tree's."""
    kind, name, *index = account.split(":")
    if kind != "grant":
        return None, None
    return name.replace("%3A", ":").replace("%25", "%"), int(index[0])


def tree_account(root: str) -> str:
    return f"tree:{_escaped(root)}"


def grant_hold(request_id: str, account: str) -> str:
    return f"budget-hold:{request_id}:{account.removeprefix('grant:')}"


def tree_hold(request_id: str, account: str, budget_id: str) -> str:
    return f"tree-hold:{request_id}:{account.removeprefix('tree:')}:{budget_id}"


def attempt(first_hold_id: str, number: int) -> str:
    """The hold id of a request's retry. `number` starts at 2, as the first attempt has none."""
    return f"{first_hold_id}#{number}"


def is_retry(hold_id: str) -> bool:
    return "#" in hold_id.rpartition(":")[2]


def parse_hold(hold_id: str) -> tuple[str, str, str] | None:
    """Split a hold id into account, request id and first attempt's id, or None if malformed."""
    prefix, _, rest = hold_id.partition(":")
    parts = rest.rsplit(":", 2)
    if len(parts) != 3:
        return None
    request_id, name, last = parts
    last, mark, number = last.partition("#")
    first = hold_id.removesuffix(mark + number)
    if prefix == "budget-hold" and _GRANT_INDEX.fullmatch(last) and int(last) < 2**63:
        return f"grant:{name}:{last}", request_id, first
    return (f"tree:{name}", request_id, first) if prefix == "tree-hold" else None


def request_in(event_id: str) -> str | None:
    """The request id that ends the event id of a top-up or a `free`."""
    return match[1] if (match := _REQUESTED.fullmatch(event_id)) else None


class Provisional(str):
    """An event id that ends in a commit index which the database has yet to give out."""

    stem: str
    place: int  # the position in this write, from 1, of the event that will get that index


def numbered(stem: str, commit_index: int) -> str:
    """Append a commit index to `stem`. An unwritten event's index gives a Provisional id."""
    if commit_index > 0:
        return f"{stem}{commit_index}"
    provisional = Provisional(f"{stem}{commit_index}")
    provisional.stem, provisional.place = stem, -commit_index
    return provisional


def is_derived(event_id: str, hold_id: str) -> bool:
    """Whether an event id is one that the store makes from its hold's id."""
    return event_id.startswith(hold_id) and bool(_DERIVED.fullmatch(event_id, len(hold_id)))


def authorize_event(hold_id: str) -> str:
    return f"{hold_id}:authorize"


def refusal_event(hold_id: str, commit_index: int) -> str:
    """A refusal's event id. It is numbered, as one request id can be refused many times."""
    return numbered(f"{hold_id}:refused:", commit_index)


def capture_event(hold_id: str, commit_index: int) -> str:
    return numbered(f"{hold_id}:capture-invocation:", commit_index)


def rollback_event(hold_id: str, commit_index: int) -> str:
    return numbered(f"{hold_id}:authorize:rollback:", commit_index)


def reconcile_event(hold_id: str) -> str:
    return f"{hold_id}:reconcile"


def usual_event(kind: str, hold_id: str, hold_index: int) -> str | None:
    """The default id of a hold's admission, capture or reconcile. None for other kinds."""
    if kind == "capture":
        return capture_event(hold_id, hold_index)
    if kind == "reconcile":
        return reconcile_event(hold_id)
    return authorize_event(hold_id) if kind in ("authorize", "consume") else None


def parse_usual(event_id: str) -> Usual | None:
    """Split a default event id into account, hold id and kind, or None for any other id."""
    match = _USUAL.fullmatch(event_id)
    hold = match and parse_hold(match[1])
    return (hold[0], match[1], match[2] or "capture") if match and hold else None
