"""The geometry of a stacked bar chart, in percentages, so that it fits any width."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

GRID_LINES = 4
_ROUND_TENTHS = (10, 15, 20, 25, 30, 40, 50, 60, 80)
_MOST_LABELS = 7
_BAR_SHARE = 0.72  # of the room that each bar has; the rest is the gap


class Series(NamedTuple):
    label: str
    colour: str  # a class in the stylesheet
    amounts: Sequence[int]  # one for each bar


class Block(NamedTuple):
    """Drawn from `top` down to the axis, behind the blocks below it, so that no seam shows."""

    series: Series
    amount: int
    top: float


class Bar(NamedTuple):
    title: str
    label: str | None  # for the axis, which has no room for every bar's
    middle: float
    total: int
    blocks: list[Block]


@dataclass(frozen=True)
class Chart:
    titles: Sequence[str]
    labels: Sequence[str]
    series: Sequence[Series]

    @property
    def slot(self) -> float:
        return 100 / len(self.titles)

    @property
    def bar_width(self) -> float:
        return min(self.slot * _BAR_SHARE, 8)

    @cached_property
    def ticks(self) -> list[int]:
        """Round amounts for the grid lines, from the top down to 0."""
        tallest = max(map(sum, zip(*(each.amounts for each in self.series), strict=True)))
        steps = (tenths * 10**power // 10 for power in count() for tenths in _ROUND_TENTHS)
        step = next(step for step in steps if step * GRID_LINES >= tallest)
        return [step * line for line in range(GRID_LINES, -1, -1)]

    @cached_property
    def bars(self) -> list[Bar]:
        every = -(-len(self.titles) // _MOST_LABELS)
        return [
            Bar(
                title,
                self.labels[at] if at % every == every // 2 else None,
                self.slot * (at + 0.5),
                sum(each.amounts[at] for each in self.series),
                [*self._stack(at)],
            )
            for at, title in enumerate(self.titles)
        ]

    def _stack(self, at: int) -> Iterator[Block]:
        top = 100.0
        for series in self.series:
            if amount := series.amounts[at]:
                top -= 100 * amount / self.ticks[0]
                yield Block(series, amount, top)
