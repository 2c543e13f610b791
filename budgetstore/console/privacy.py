"""Cutting the store's records down to what one viewer may see.

A customer's paths start at their own budget, so "saas/acme/sales" is "acme/sales" in every page and
link. A call from another tree that charged them through `also` keeps only its time and amounts.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from budgetstore import (
    Denial,
    Event,
    HoldRecord,
    LineKind,
    Lot,
    Plan,
    ResourceSnapshot,
    Snapshot,
    Spending,
    SpendingRow,
    Statement,
    StatementLine,
)
from budgetstore.console.access import Access
from budgetstore.console.problems import not_found

ELSEWHERE = "Another budget's call"

T = TypeVar("T")
Call = TypeVar("Call", Event, HoldRecord)


def by_resource(figure: int | Mapping[str, int]) -> Mapping[str, int]:
    """A grant's amounts are bare ints, which are of the resource "cost"."""
    return {"cost": figure} if isinstance(figure, int) else figure


class Privacy:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._above = "".join(access.budget.rpartition("/")[:2]) if access.is_customer else ""

    def covers(self, path: str | None) -> bool:
        access = self._access
        return not access.is_customer or f"{path or ''}/".startswith(f"{access.budget}/")

    def shown_path(self, path: str) -> str:
        return path.removeprefix(self._above)

    def stored_path(self, shown: str) -> str:
        """A budget out of view gets the same answer as one that does not exist."""
        if not self.covers(path := self._above + shown):
            raise not_found("budget")
        return path

    def resources(self, named: Mapping[str, T]) -> dict[str, T]:
        return {name: each for name, each in named.items() if self._access.shows_resource(name)}

    def plan(self, plan: Plan) -> Plan:
        return replace(plan, limits=self.resources(plan.limits))

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        cut = {name: self._resource(each) for name, each in snapshot.resources.items()}
        # A resource is also listed when only an ancestor limits it.
        own = {name: each for name, each in cut.items() if each.windows or each.consumed}
        shown = replace(
            snapshot, path=self.shown_path(snapshot.path), resources=self.resources(own)
        )
        if not self._access.is_customer:
            return shown
        # The calendar and the deadline may be an ancestor's. A past deadline is the budget's state.
        has_ended = shown.deadline is not None and shown.deadline <= datetime.now(UTC)
        deadline = shown.deadline if has_ended else None
        return replace(shown, tz=None, anchor=None, each_child=None, deadline=deadline)

    def _resource(self, resource: ResourceSnapshot) -> ResourceSnapshot:
        windows, balance = self._limits(resource.windows), resource.balance
        if balance and self._access.is_customer:
            lots, upcoming = _unpriced(balance.lots), _unpriced(balance.upcoming)
            balance = replace(balance, lots=lots, upcoming=upcoming)
        return replace(resource, windows=windows, balance=balance, remaining=None, resets_at=None)

    def _limits(self, limits: Iterable[Any]) -> tuple[Any, ...]:
        inside = (each for each in limits if self.covers(each.scope))
        return tuple(replace(each, scope=self.shown_path(each.scope)) for each in inside)

    def _blockers(self, blockers: Iterable[Denial]) -> tuple[Denial, ...]:
        return self._limits(b for b in blockers if self._access.shows_resource(b.resource))

    def hold(self, hold: HoldRecord) -> HoldRecord:
        return replace(self._call(hold), remaining=self.resources(by_resource(hold.remaining)))

    def events(self, events: Iterable[Event]) -> Iterator[Event]:
        """A refusal by nothing but limits out of view is kept, and has no `denial`."""
        for event in events:
            denial = event.denial
            blockers = self._blockers(denial.blockers or [denial]) if denial else ()
            resource = event.details.get("resource")
            if resource is not None and not self._access.shows_resource(resource):
                continue
            if event.allowed and not self.covers(event.budget):
                continue
            shown = replace(
                self._call(event),
                exposure=self.resources(by_resource(event.exposure)),
                denial=replace(blockers[0], blockers=blockers) if blockers else None,
                details=self._details(event),
            )
            yield replace(shown, actor=None, reason=None) if self._access.is_customer else shown

    def _call(self, call: Call) -> Call:
        named: list[str | None] = [call.budget, *call.also]
        paths = [self.shown_path(path) for path in named if path and self.covers(path)]
        is_own = self.covers(call.budget)
        return replace(
            call,
            budget=paths[0] if paths else None,
            also=tuple(paths[1:]),
            request_id=call.request_id or "" if is_own else "",
            capability_id=None if self._access.is_customer else call.capability_id,
            tags={k: v for k, v in call.tags.items() if is_own and self._access.shows_tag(k)},
            realized=self.resources(by_resource(call.realized)),
            unaccounted=self.resources(by_resource(call.unaccounted)),
            owed=self.resources(by_resource(call.owed)),
        )

    def _details(self, event: Event) -> dict[str, Any]:
        """Each draw gains the `budget` whose balance it was."""
        details = event.details
        levels = _levels(event) if "draws" in details else []
        draws = [
            {**draw, "budget": self.shown_path(levels[draw["level"]])}
            for draw in details.get("draws", ())
            if self.covers(levels[draw["level"]]) and self._access.shows_resource(draw["resource"])
        ]
        return {
            **details,
            "also": (),
            "draws": draws,
            "warnings": self._blockers(details.get("warnings", ())),
            "limits": self.resources(details.get("limits", {})),
            "amounts": self.resources(details.get("amounts", {})),
        }

    def spending(self, report: Spending) -> Spending:
        def cut(row: SpendingRow) -> SpendingRow:
            parts = zip(report.by, row.key, strict=True)
            key = tuple(self.shown_path(p) if p and by == "budget" else p for by, p in parts)
            figures = map(self.resources, (row.amounts, row.unaccounted, row.owed))
            return SpendingRow(key, row.calls, row.refusals, *figures)

        return Spending(report.by, report.tz, [*map(cut, report)], report.resources)

    def statement(self, statement: Statement) -> Statement:
        def cut(line: StatementLine) -> StatementLine:
            # A refund's request id may be that of another tree's call.
            request_id = None if line.kind is LineKind.REFUNDED else line.request_id
            return replace(line, request_id=request_id, actor=None, reason=None)

        if not self._access.is_customer:
            return statement
        return replace(statement, lines=tuple(map(cut, statement.lines)))


def lineage(path: str) -> list[str]:
    """The path of each budget from the root down to this one."""
    names = path.split("/")
    return ["/".join(names[: depth + 1]) for depth in range(len(names))]


def is_erased(path: str | None) -> bool:
    return re.search("(^|/)erased-[0-9a-f]{32}(/|$)", path or "") is not None


def made_elsewhere(every: Spending, own: Spending) -> Iterator[SpendingRow]:
    """What each row of `every` has beyond the same row of `own`, with one neutral tag value."""
    owns = {row.key: row for row in own}
    for row in every:
        mine = owns.get(row.key, SpendingRow(row.key, 0, 0, {}, {}))
        calls, refusals = max(0, row.calls - mine.calls), max(0, row.refusals - mine.refusals)
        figures = (
            Counter(getattr(row, name)) - Counter(getattr(mine, name))
            for name in ("amounts", "unaccounted", "owed")
        )
        if calls or refusals:
            yield SpendingRow((*row.key, ELSEWHERE), calls, refusals, *figures)


def _unpriced(lots: Iterable[Lot]) -> tuple[Lot, ...]:
    return tuple(replace(lot, price=0) for lot in lots)


def _levels(event: Event) -> list[str]:
    """The budgets that a call charged, in the order by which its draws number them."""
    paths = (each for path in (event.budget, *event.also) if path for each in lineage(path))
    return [*dict.fromkeys(paths)]
