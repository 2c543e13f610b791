"""The spending panel, which the overview and a budget's page share."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from budgetstore import HistoryPrunedError, Spending, SpendingRow
from budgetstore.console.display.charts import Chart, Series
from budgetstore.console.privacy import is_erased
from budgetstore.console.problems import bad_input
from budgetstore.console.ranges import Range
from budgetstore.console.visit import Visit

COLOURS = 5  # the groups that get a colour of their own in a chart
TOP = 8
_CALLS_SAMPLED = 50  # the store keeps no list of tag keys, so they come from the latest calls
_TITLES = {"hour": "{day}, {at:%H:%M}", "day": "{at:%a} {day}", "month": "{at:%B %Y}"}
_LABELS = {"hour": "{at:%H:%M}", "day": "{at.day} {at:%b}", "month": "{at:%b}"}


@dataclass
class SpendingPanel:
    """What `path` spent over a range, split `by` "budget" or "tag:KEY"."""

    visit: Visit
    path: str | None
    has_children: bool = True

    def __post_init__(self) -> None:
        self.range = Range.asked_in(self.visit)
        usual = "budget" if self.has_children or not self.tag_keys else f"tag:{self.tag_keys[0]}"
        self.by = self.visit.optional("by") or usual
        if self.by != "budget" and not self.by.startswith("tag:"):
            raise bad_input("“by” must be budget, or a tag such as tag:model.")
        self._reports: dict[str, dict[str, list[int]]] = {}
        self._starts = self.range.starts()

    def report(self, *by: str, **options: object) -> Spending:
        span = self.range
        dates = {"since": span.since, "until": span.until, "tz": span.zone.key}
        return self.visit.read.spending(self.path, by=[span.step, *by], **dates, **options)

    @cached_property
    def over_time(self) -> Spending | None:
        """None if the range reaches history that was pruned, which spoils only this panel."""
        try:
            return self.report()
        except HistoryPrunedError:
            return None

    @cached_property
    def total(self) -> SpendingRow:
        assert self.over_time is not None
        return self.over_time.total

    @cached_property
    def resource(self) -> str | None:
        """The one asked for, if it was used. None if nothing was spent."""
        if self.over_time is None:
            return None
        asked = self.visit.optional("resource")
        return asked if asked in self.total.spent else self.over_time.main_resource()

    @cached_property
    def tag_keys(self) -> list[str]:
        calls = self.visit.read.calls(self.path, limit=_CALLS_SAMPLED)
        return sorted({key for call in calls for key in call.tags})

    def top(self, by: str) -> dict[str, list[int]]:
        """The amounts in each bar of the groups that spent most, largest first."""
        if by not in self._reports:
            groups = defaultdict(list)
            for row in self.report(by, top=TOP, resource=self.resource) if self.resource else ():
                if row.key[1] is not None:
                    groups[row.key[1]].append(row)
            amounts = {name: self._per_bar(rows) for name, rows in groups.items()}
            ranked = sorted(amounts, key=lambda name: -sum(amounts[name]))
            self._reports[by] = {name: amounts[name] for name in ranked if any(amounts[name])}
        return self._reports[by]

    def _per_bar(self, rows: Iterable[SpendingRow]) -> list[int]:
        amounts = [0] * len(self._starts)
        for row in rows:
            # A month that the range starts in the middle of is dated before the first bar.
            bar = max(0, bisect_right(self._starts, row.key[0]) - 1)
            amounts[bar] += row.spent.get(self.resource or "", 0)
        return amounts

    def chart(self) -> Chart:
        leaders = [*self.top(self.by).items()][:COLOURS]
        series = [
            Series(self._label(name), f"series-{n}", amounts)
            for n, (name, amounts) in enumerate(leaders, 1)
        ]
        totals = self._per_bar(self.over_time or ())
        rest = [max(0, n - sum(each.amounts[at] for each in series)) for at, n in enumerate(totals)]
        if any(rest) or not series:
            series.append(Series("Other", "series-other", rest))
        return Chart(self._texts(_TITLES), self._texts(_LABELS), series)

    def _label(self, group: str) -> str:
        if self.by != "budget":
            return group
        return "An erased customer" if is_erased(group) else group.rpartition("/")[2]

    def _texts(self, formats: dict[str, str]) -> list[str]:
        def text(at: datetime) -> str:
            return formats[self.range.step].format(at=times.local(at), day=times.day(at))

        times = self.visit.times
        return [*map(text, self._starts)]
