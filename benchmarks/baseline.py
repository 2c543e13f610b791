"""The grant lifecycle written the usual ORM way, on the same tables and as durably.

Each call is a Session: select the account for update, look for a replay, add, commit.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, select
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from budgetstore import Grant
from budgetstore.models import AccountRow, EventRow, HoldRow

# The digits of the lanes, as `storage.rows.conversions` packs them.
_AUTHORIZED, _CAPTURED, _RECONCILED = 11, 31, 34


def _options(url: str) -> dict[str, Any]:
    waiting = {"connect_args": {"timeout": 120}} if url.startswith("sqlite") else {}
    return {"pool_size": 16, "max_overflow": 0, "pool_timeout": 120, **waiting}


def _make_durable(engine: Engine) -> None:
    if engine.name != "sqlite":
        return

    @event.listens_for(engine, "connect")
    def connect(connection: Any, _: object) -> None:
        connection.isolation_level = None
        connection.cursor().execute("PRAGMA synchronous=FULL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # SQLite ignores FOR UPDATE


def engine_for(url: str) -> Engine:
    engine = create_engine(url, **_options(url))
    _make_durable(engine)
    return engine


def async_engine_for(url: str) -> AsyncEngine:
    engine = create_async_engine(url.replace("sqlite:", "sqlite+aiosqlite:"), **_options(url))
    _make_durable(engine.sync_engine)
    return engine


def call(engine: Engine, step: Callable[..., None], *arguments: Any) -> None:
    with Session(engine) as session:
        step(session, *arguments)
        session.commit()


async def async_call(engine: AsyncEngine, step: Callable[..., None], *arguments: Any) -> None:
    async with AsyncSession(engine) as session:
        await session.run_sync(step, *arguments)
        await session.commit()


def open_account(session: Session, grant: Grant) -> None:
    counters = {"invocation_count": 0, "exposed": 0, "realized": 0, "owed": 0}
    names = {"capability_id": grant.capability_id, "grant_index": grant.grant_index}
    session.add(AccountRow(account=grant.terms.account, version=1, **names, **counters))


def authorize(session: Session, grant: Grant, request_id: str, captured: bool = False) -> None:
    """With `captured`, one event stands for both steps, which flatters the baseline."""
    hold_id, exposure = grant.hold_id(request_id), grant.max_cost_per_invocation
    account = _locked(session, grant, f"{hold_id}:authorize")
    if account.exposed + account.realized + exposure > grant.max_total_cost:
        raise RuntimeError("a benchmark's cap is never reached")
    account.invocation_count += 1
    account.exposed += exposure
    lanes = (0, _AUTHORIZED)
    recorded = _record(session, account, hold_id, "authorize", lanes, exposure, 0)
    session.flush()
    session.add(
        HoldRow(
            commit_index=recorded.commit_index,
            hold_id=hold_id,
            request_id=request_id,
            capability_id=grant.capability_id,
            grant_index=grant.grant_index,
            caps=[None, None, grant.max_total_cost],
            admitted_at=recorded.recorded_at,
            attempts=1,
            disposition="open",
            captured=captured,
            reaped=False,
            slot="reserved",
            lanes=_AUTHORIZED,
            held={"cost": exposure},
            account=account.account,
            version=1,
        )
    )


def capture(session: Session, grant: Grant, hold_id: str) -> None:
    account = _locked(session, grant, f"{hold_id}:capture")
    hold = _open_hold(session, hold_id)
    hold.captured, hold.slot, hold.lanes = True, "consumed", _CAPTURED
    lanes = (_AUTHORIZED, _CAPTURED)
    _record(session, account, hold_id, "capture", lanes, hold.held["cost"], 0)


def reconcile(session: Session, grant: Grant, hold_id: str, realized: int) -> None:
    account = _locked(session, grant, f"{hold_id}:reconcile")
    hold = _open_hold(session, hold_id)
    if not hold.captured or realized > hold.held["cost"]:
        raise RuntimeError("the hold cannot be reconciled")
    account.exposed -= hold.held["cost"]
    account.realized += realized
    hold.disposition, hold.lanes = "reconciled", _RECONCILED
    hold.realized, hold.closed_at = {"cost": realized}, datetime.now(UTC)
    lanes = (_CAPTURED, _RECONCILED)
    _record(session, account, hold_id, "reconcile", lanes, hold.held["cost"], realized)


def _locked(session: Session, grant: Grant, event_id: str) -> Any:
    account = session.get(AccountRow, grant.terms.account, with_for_update=True)
    if session.scalar(select(EventRow.commit_index).where(EventRow.stored_id == event_id)):
        raise RuntimeError("a benchmark never replays")
    return account


def _open_hold(session: Session, hold_id: str) -> Any:
    return session.scalars(select(HoldRow).filter_by(hold_id=hold_id, disposition="open")).one()


def _record(
    session: Session,
    account: AccountRow,
    hold_id: str,
    kind: str,
    lanes: tuple[int, int],
    exposure: int | None,
    realized: int,
) -> EventRow:
    row = EventRow(
        stored_id=f"{hold_id}:{kind}",
        token=1,
        kind=kind,
        allowed=True,
        recorded_at=datetime.now(UTC),
        hold_id=hold_id,
        capability_id=account.capability_id,
        grant_index=account.grant_index,
        exposure={"cost": exposure},
        realized={"cost": realized} if realized else None,
        invocation_count_after=account.invocation_count,
        exposed_after=account.exposed,
        realized_after=account.realized,
        lanes=100 * lanes[0] + lanes[1],
        account=account.account,
    )
    session.add(row)
    return row
