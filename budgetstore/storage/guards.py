"""The conditions under which a write that was decided without the lock may go ahead."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Text,
    Update,
    cast,
    exists,
    func,
    literal_column,
    select,
)

from budgetstore.models import REVISION
from budgetstore.rules.core.ledger import Ledger
from budgetstore.storage.repository import Repository
from budgetstore.storage.statements import Arity, int_value, number, put_list, text_value
from budgetstore.values import ids
from budgetstore.values.jsontext import to_json


class Guard(NamedTuple):
    """The shape of the ids that the ledger has assumed to be new."""

    holds: Arity
    events: Arity
    digests: Arity


def pass_assumptions(ledger: Ledger, values: dict[str, Any], events: list[str]) -> Guard:
    """`events` are the assumed ids to look for. Those being inserted have their unique index."""
    fence, holds = ledger.facts.fence, ledger.assumed_holds
    assert fence is not None
    values["generation"] = fence.generation
    digests = [*map(ids.digest, holds + ledger.assumed_events)] if fence.pruned else []
    return Guard(
        put_list(values, "new_holds", [each for each in holds if each not in ledger.holds]),
        put_list(values, "new_events", events),
        put_list(values, "digests", digests),
    )


def pass_accounts(ledger: Ledger, values: dict[str, Any], token: int) -> bool:
    """Returns whether the write is to one account that already exists, as most are."""
    accounts = ledger.facts.accounts
    if len(accounts) == 1:
        [(key, account)] = accounts.items()
        if account.version:
            usage = ledger.usages.get(key) or account.usage or (None, None, None)
            values["count"], values["held"], values["spent"] = usage
            values["key"], values["known"], values["token"] = key, account.version, token
            return True
    values["accounts"], values["account_count"] = to_json([*accounts]), len(accounts)
    values["versions"] = to_json([f"{each.version} {key}" for key, each in accounts.items()])
    return False


def lone_update(repository: Repository, guard: Guard | None) -> Update:
    """One account's update is its own guard: it matches no row unless all still holds."""
    accounts = repository.tables.accounts
    updating = accounts.update().values(
        version=int_value("token"),
        invocation_count=int_value("count"),
        exposed=int_value("held"),
        realized=int_value("spent"),
    )
    return updating.where(
        accounts.c.account == text_value("key"),
        accounts.c.version == int_value("known"),
        *(_fence_and_ids(repository, guard) if guard else ()),
    )


def conditions(repository: Repository, guard: Guard | None) -> Iterator[ColumnElement[bool]]:
    """The guard on several accounts. It locks them, in order."""
    if guard is None:
        return
    yield from _fence_and_ids(repository, guard)
    accounts = repository.tables.accounts.c
    stamp = cast(accounts.version, Text) + literal_column("' '") + accounts.account
    unchanged = select(accounts.account).where(
        repository.in_array(accounts.account, text_value("accounts")),
        repository.in_array(stamp, text_value("versions")),
    )
    locked = unchanged.order_by(accounts.account).with_for_update().subquery("unchanged")
    yield select(func.count()).select_from(locked).scalar_subquery() == int_value("account_count")


def _fence_and_ids(repository: Repository, guard: Guard) -> Iterator[ColumnElement[bool]]:
    t = repository.tables
    yield exists().where(
        t.fence.c.id == number(1),
        t.fence.c.generation == int_value("generation"),
        number(REVISION).between(t.fence.c.oldest_writer, t.fence.c.revision),
    )
    for column, name, arity in (
        (t.holds.c.hold_id, "new_holds", guard.holds),
        (t.events.c.event_id, "new_events", guard.events),
        (t.pruned_ids.c.digest, "digests", guard.digests),
    ):
        if arity:
            yield ~exists().where(repository.matches(column, name, arity))
