"""The tables, as declarative models.

They are public so that an application can join them in its own read queries. Write only through
the store: a row changed by hand no longer agrees with the journal.
"""

import json
from datetime import datetime
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    CheckConstraint,
    ColumnElement,
    Connection,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    case,
    cast,
    event,
    false,
    func,
    literal_column,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, mapped_column

from budgetstore.values.instants import to_datetime, to_instant

# The schema revision that these models, and the code around them, are written for.
REVISION = 6
# An index that exists only on a Citus cluster, and so tells a cluster from a plain server.
DISTRIBUTED = "ix_budgetstore_fence_distributed"
# A cluster's table, copied to every node, of the pruned ids that belong to no account. Those were
# pruned before revision 0005, or belonged to a root that has been erased.
EARLY_PRUNED_IDS = "budgetstore_early_pruned_ids"


class Instant(TypeDecorator[datetime]):
    """An aware datetime, stored as microseconds since 1970 so that both databases agree."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else to_instant(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return to_datetime(value)


class JsonText(TypeDecorator[Any]):
    """JSON in a text column, with its keys in order, so that equal values are equal text."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, sort_keys=True)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


# "C" orders text by code point, as SQLite does.
_TEXT = Text().with_variant(Text(collation="C"), "postgresql")
# Only a key declared exactly INTEGER becomes SQLite's 64-bit rowid.
_ROWID = BigInteger().with_variant(Integer(), "sqlite")

_JSON = JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql")

Json = Annotated[Any, mapped_column(_JSON, nullable=True)]  # null when it would be empty
Total = Annotated[int, mapped_column(server_default=text("0"))]

# The conditions of partial indexes. A query can use such an index only if it repeats the condition
# word for word.
UNRECONCILED = "disposition <> 'reconciled'"
REFUSED = "NOT allowed"
OF_A_GRANT, IN_A_TREE = "capability_id IS NOT NULL", "root IS NOT NULL"
_MAY_EXPIRE = "closed_at IS NULL AND reserved_until IS NOT NULL"
COMMON_KINDS = ("authorize", "capture", "reconcile")
RARE_KIND = f"kind NOT IN {COMMON_KINDS}"
NAMED = "hold_id IS NOT NULL AND hold_index IS NULL"
# A path with more characters might not fit in an index entry, so it is found through `MentionRow`.
INDEXED_PATH = 500
BELOW_THE_ROOT = f"budget <> root AND length(budget) <= {INDEXED_PATH}"
OPEN_ON_A_BUDGET = f"closed_at IS NULL AND length(budget) <= {INDEXED_PATH}"
# This is true of every hold, so the index on `admitted_at` covers them all, yet only a query that
# repeats it can use that index. Otherwise a planner might read everyone's calls of a month to find
# the calls of one small budget.
BY_TIME = "length(account) >= 0"


def _partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    name, only = f"ix_budgetstore_{name}", text(where)
    return Index(name, *columns, unique=unique, sqlite_where=only, postgresql_where=only)


def whole_event_id(c: Any) -> ColumnElement[str]:
    """SQL for an event's id: the stored id, or else the id that follows from its hold's id."""

    def word(fixed: str) -> ColumnElement[str]:
        return literal_column(f"'{fixed}'", Text)

    capture = word("capture-invocation:") + cast(c.hold_index, Text)
    endings = (word("capture"), capture), (word("consume"), word("authorize"))
    ending = case(*endings, value=c.kind, else_=c.kind)
    return func.coalesce(c.event_id, c.hold_id + word(":") + ending)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {int: BigInteger, str: _TEXT, datetime: Instant}


class FenceRow(Base):
    """A single row, read by every call, that says which code and owner may use the database."""

    __tablename__ = "budgetstore_fence"
    __table_args__ = (CheckConstraint("id = 1", name="one_row"),)

    id: Mapped[int] = mapped_column(_ROWID, primary_key=True, autoincrement=False)
    revision: Mapped[int]
    oldest_writer: Mapped[int]  # the lowest REVISION whose code may still run
    generation: Mapped[int]  # rises whenever a column below changes, or a plan is defined
    owner_id: Mapped[str | None]
    lease_id: Mapped[str | None]
    epoch: Mapped[int]
    adoptable_through: Mapped[int]  # any authority may finish holds up to this commit index
    pruned: Mapped[bool] = mapped_column(server_default=false())
    resources: Mapped[str | None]  # JSON: each defined resource's decimals and currency


class AccountRow(Base):
    """The row that writers lock: one for each grant, with its usage, and one for each tree.

    Every other row of that grant or tree carries its `account`. The usage columns are null for a
    tree, and for a grant that has only ever been refused.
    """

    __tablename__ = "budgetstore_accounts"
    __table_args__ = (
        CheckConstraint("invocation_count >= 0 AND exposed >= 0 AND realized >= 0", name="amounts"),
        Index("ix_budgetstore_accounts_grant", "capability_id", "grant_index"),
        {"sqlite_with_rowid": False},
    )

    account: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]  # random; replacing it fails every write that was decided before
    capability_id: Mapped[str | None]
    grant_index: Mapped[int | None]
    invocation_count: Mapped[int | None]
    exposed: Mapped[int | None]
    realized: Mapped[int | None]
    owed: Mapped[int | None]


class HoldRow(Base):
    """One admitted call. Its amounts are JSON by resource, and a grant's resource is "cost"."""

    __tablename__ = "budgetstore_holds"
    __table_args__ = (
        UniqueConstraint("hold_id"),
        _partial_index("holds_disposition", "disposition", "commit_index", where=UNRECONCILED),
        _partial_index("holds_expiry", "reserved_until", "commit_index", where=_MAY_EXPIRE),
        _partial_index("holds_grant", "capability_id", "commit_index", where=OF_A_GRANT),
        _partial_index("holds_tree", "root", "commit_index", where=IN_A_TREE),
        _partial_index(
            "holds_budget", "budget", "commit_index", "admitted_at", where=BELOW_THE_ROOT
        ),
        _partial_index("holds_open", "budget", where=OPEN_ON_A_BUDGET),
        _partial_index("holds_time", "admitted_at", where=BY_TIME),
    )

    commit_index: Mapped[int] = mapped_column(_ROWID, primary_key=True, autoincrement=False)
    hold_id: Mapped[str]
    request_id: Mapped[str]
    capability_id: Mapped[str | None]
    grant_index: Mapped[int | None]
    admitted_at: Mapped[datetime]
    attempts: Mapped[int]  # on a request's first hold: how many holds the request has had
    disposition: Mapped[str]
    captured: Mapped[bool]
    reaped: Mapped[bool]  # a reaper closed it, and the holder has not reported since
    slot: Mapped[str | None]
    held: Mapped[Json]  # counts against caps only while the hold is open
    realized: Mapped[Json]
    unaccounted: Mapped[Json]
    reserved_until: Mapped[datetime | None]
    closed_at: Mapped[datetime | None]
    root: Mapped[str | None]
    budget: Mapped[str | None]
    also_under: Mapped[Json]
    account: Mapped[str]
    version: Mapped[int]  # the token of the write that last changed it
    lanes: Mapped[int]  # two digits: the invocation state, and then the monetary state
    owed: Mapped[Json]  # the part of `unaccounted` that counts against caps
    tags: Mapped[Json]
    caps: Mapped[Json]  # the grant's caps at admission: [calls, cost of each, total cost]
    authority: Mapped[Json]  # [id, lease id, epoch], or null for the default authority
    # True if `reserved_until` is the library's default, rather than a time that a caller chose.
    ttl_implied: Mapped[bool] = mapped_column(server_default=false())


class EventRow(Base):
    """The journal: one row for each decision, refusals included.

    An event's id usually follows from its hold's id, as in "<hold id>:authorize". Storing and
    indexing those ids would take a third of all the bytes, so such an event stores `hold_index`
    instead. The attribute `event_id` gives the whole id either way.
    """

    __tablename__ = "budgetstore_events"
    __table_args__ = (
        _partial_index("events_id", "event_id", where="event_id IS NOT NULL", unique=True),
        _partial_index("events_usual", "hold_index", where="hold_index IS NOT NULL"),
        _partial_index("events_named", "hold_id", where=NAMED),
        _partial_index("events_refused", "allowed", "commit_index", where=REFUSED),
        _partial_index("events_refused_time", "recorded_at", where=REFUSED),
        _partial_index("events_kind", "kind", "commit_index", where=RARE_KIND),
        _partial_index("events_grant", "capability_id", "commit_index", where=OF_A_GRANT),
        _partial_index("events_tree", "root", "commit_index", where=IN_A_TREE),
        _partial_index("events_budget", "budget", "commit_index", where=BELOW_THE_ROOT),
        _partial_index("events_position", "position", where="position IS NOT NULL"),
        # SQLite commits in index order, so there the unnumbered events are simply the last ones.
        _partial_index("events_unnumbered", "commit_index", where="position IS NULL").ddl_if(
            dialect="postgresql"
        ),
    )

    commit_index: Mapped[int] = mapped_column(_ROWID, primary_key=True)
    stored_id: Mapped[str | None] = mapped_column("event_id", key="event_id")
    hold_index: Mapped[int | None]  # its hold's commit index, if its id is not stored
    token: Mapped[int]  # random for each attempt, so a writer can recognise its own commit
    kind: Mapped[str]
    allowed: Mapped[bool]
    recorded_at: Mapped[datetime]
    hold_id: Mapped[str | None]
    capability_id: Mapped[str | None]
    grant_index: Mapped[int | None]
    exposure: Mapped[Json]
    realized: Mapped[Json]
    unaccounted: Mapped[Json]
    invocation_count_after: Mapped[int | None]
    exposed_after: Mapped[int | None]
    realized_after: Mapped[int | None]
    details: Mapped[Json]
    root: Mapped[str | None]
    budget: Mapped[str | None]
    position: Mapped[int | None]  # the place in `follow`'s order, given by the first follower
    account: Mapped[str]
    lanes: Mapped[int]  # four digits: the hold's `lanes` before the event, and then after it
    owed: Mapped[Json]
    owed_after: Mapped[int | None]
    tags: Mapped[Json]  # the tags that this event added to its hold
    caps: Mapped[Json]  # as in `HoldRow`, and stored on `authorize` events only
    authority: Mapped[Json]

    if TYPE_CHECKING:
        event_id: Mapped[str]


EventRow.event_id = column_property(whole_event_id(EventRow.__table__.c))


class MentionRow(Base):
    """A budget that an event counts under through `also`. It shares the event's commit index.

    A row whose `path` starts with a slash is no budget's. The store finds events by those too.
    """

    __tablename__ = "budgetstore_mentions"
    __table_args__ = (
        Index("ix_budgetstore_mentions_prefix", "prefix", "commit_index"),
        {"sqlite_with_rowid": False},
    )

    commit_index: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # The budget's position in `also`, from 1. The event's own budget has a row too, numbered 0, if
    # its path is too long for the events' index.
    ordinal: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    account: Mapped[str]  # the event's account
    path: Mapped[str]
    prefix: Mapped[str]  # as much of the path as can be indexed


class BudgetRow(Base):
    """A budget in a tree. Its id is a digest of its path, since a path can be too long to index."""

    __tablename__ = "budgetstore_budgets"
    __table_args__ = (UniqueConstraint("parent_id", "name"),)

    budget_id: Mapped[str] = mapped_column(primary_key=True)
    parent_id: Mapped[str | None]
    name: Mapped[str]
    path: Mapped[str]
    made_with: Mapped[Any] = mapped_column(JsonText, nullable=False)
    deadline: Mapped[datetime | None]
    limits: Mapped[Any] = mapped_column(JsonText, nullable=False)
    cancelled: Mapped[bool]
    account: Mapped[str]
    version: Mapped[int]  # the token of the last write to this row, or to its counters' limits
    plan: Mapped[str | None]  # as of the last write, so it may lack a scheduled change
    terms: Mapped[Json]  # limits from its plan, its calendar, and any scheduled change of plan
    suspension: Mapped[Json]  # the reason for the suspension, or null if not suspended
    wallets: Mapped[Json]  # by resource: its lots and debt as of its last `balance` event


class PlanRow(Base):
    """One revision of a plan. It never changes."""

    __tablename__ = "budgetstore_plans"

    name: Mapped[str] = mapped_column(primary_key=True)
    revision: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    defined_at: Mapped[datetime]
    limits: Mapped[Json]
    each_child: Mapped[str | None]
    actor: Mapped[str | None]
    reason: Mapped[str | None]


class CounterRow(Base):
    """What a budget and its descendants have used of one resource, ever or in one window."""

    __tablename__ = "budgetstore_counters"
    # The figures have no CHECK, as SQLite would apply it to an upsert's differences, which can be
    # negative.
    __table_args__ = ({"sqlite_with_rowid": False},)

    budget_id: Mapped[str] = mapped_column(ForeignKey(BudgetRow.budget_id), primary_key=True)
    resource: Mapped[str] = mapped_column(primary_key=True)
    ends_at: Mapped[datetime] = mapped_column(primary_key=True)
    starts_at: Mapped[datetime] = mapped_column(primary_key=True)
    consumed: Mapped[int]
    reserved: Mapped[int]
    unaccounted: Mapped[int]
    per: Mapped[str] = mapped_column(primary_key=True, server_default="lifetime")
    window_limit: Mapped[int | None]  # the limit last in force in this window, before top-ups
    top_up: Mapped[Total]
    alerted: Mapped[str] = mapped_column(server_default="")  # percentages, such as "80,100"
    last_admitted_at: Mapped[datetime | None]  # kept on the lifetime counter only
    account: Mapped[str]
    owed: Mapped[Total]


class JournalRow(Base):
    """The one row that followers and `prune` lock. Writers never touch it."""

    __tablename__ = "budgetstore_journal"
    __table_args__ = (CheckConstraint("id = 1", name="one_row"),)

    id: Mapped[int] = mapped_column(_ROWID, primary_key=True, autoincrement=False)
    last_position: Mapped[Total]
    numbered_through: Mapped[Total]  # no event up to this commit index lacks a position
    prunes: Mapped[Total]  # how many batches have been pruned
    pruned_position: Mapped[Total]  # the highest position pruned
    pruned_through: Mapped[Total]  # the highest commit index pruned
    pruned_until: Mapped[datetime | None]  # nothing at this time or later has been pruned


class CheckpointRow(Base):
    """What pruned holds had added to one counter, so that `verify` can still add it up."""

    __tablename__ = "budgetstore_checkpoints"
    __table_args__ = ({"sqlite_with_rowid": False},)

    scope: Mapped[str] = mapped_column(primary_key=True)  # a budget id or a grant's account
    resource: Mapped[str] = mapped_column(primary_key=True)
    ends_at: Mapped[datetime] = mapped_column(primary_key=True)
    starts_at: Mapped[datetime] = mapped_column(primary_key=True)
    consumed: Mapped[int]
    unaccounted: Mapped[int]
    last_admitted_at: Mapped[datetime]
    account: Mapped[str]
    owed: Mapped[Total]
    calls: Mapped[Json]  # a list that records the pruned calls compactly


class PrunedIdRow(Base):
    """A digest of a caller's id whose history was pruned, so that it is never honoured twice."""

    __tablename__ = "budgetstore_pruned_ids"
    __table_args__ = ({"sqlite_with_rowid": False},)

    digest: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str]  # empty if it was pruned before revision 0005


def _run_repair(
    finish: str, _: MetaData, connection: object, tables: list[Table], **__: object
) -> None:
    if isinstance(connection, Connection) and FenceRow.__table__ in tables:
        # Imported only now, because that module imports both Alembic and this module.
        getattr(import_module("budgetstore.migrations.repair"), finish)(connection)


event.listen(Base.metadata, "after_create", partial(_run_repair, "finish_create_all"))
event.listen(Base.metadata, "after_drop", partial(_run_repair, "finish_drop_all"))
