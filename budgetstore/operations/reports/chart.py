"""Drawing a spending report as a chart. matplotlib is imported only when a chart is drawn."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from importlib.util import find_spec
from os import PathLike
from textwrap import fill
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core.periods import Calendar, window_of
from budgetstore.values import checks
from budgetstore.values.groupings import PERIODS, TAG
from budgetstore.values.instants import to_datetime, to_instant
from budgetstore.values.text.printing import printable
from budgetstore.values.units import Resource

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Parts(NamedTuple):
    """The three parts of what was spent, in the order in which a bar stacks them."""

    charged: int
    owed: int
    waived: int


Series = tuple[str | None, ...]  # a row's key without its periods, such as a budget and a tag
Bars = Sequence[tuple[tuple[Any, ...], Parts]]  # each row's key, and its figures
Heights = Counter[tuple[Any, str]]  # amounts by (the period's start, the name of a field of Parts)

# Paul Tol's muted scheme, which people with colour blindness can tell apart.
_COLOURS = ("#332288", "#88ccee", "#44aa99", "#ddcc77", "#cc6677", "#117733", "#aa4499", "#999933")
_GREY = "#d0d0d0"
_HATCHES = {"charged": "", "owed": "/////", "waived": "...."}
_MOST_RANKED = 20
_LONGEST_LABEL = 40
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # otherwise a tag with two dollar signs is drawn as a formula
    "text.usetex": False,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlepad": 14,
    "grid.color": "#e8e8e8",
    "ytick.left": False,
    "hatch.linewidth": 1.2,
    "legend.frameon": False,
    "figure.constrained_layout.w_pad": 0.15,
    "figure.constrained_layout.h_pad": 0.15,
    "svg.fonttype": "none",
}


def draw(
    file: str | PathLike[str] | IO[bytes],
    by: Sequence[str],
    tz: str,
    what: str,
    unit: Resource | None,
    bars: Bars,
) -> None:
    if find_spec("matplotlib") is None:
        raise ImportError("plotting needs matplotlib: install budgetstore with its [plot] extra")
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    per = next((name for name in PERIODS if name in by), None)
    apart = [at for at, name in enumerate(by) if name not in PERIODS]
    heights: dict[Series, Heights] = defaultdict(Counter)
    for key, parts in bars:
        for part, figure in parts._asdict().items():
            if figure:
                heights[tuple(key[at] for at in apart)][per and key[by.index(per)], part] += figure
    names = [by[at].removeprefix(TAG) for at in apart]
    with rc_context(_STYLE):
        picture = Figure(figsize=(10, 5.5), dpi=150, layout="constrained")
        axes = picture.add_subplot()
        grouped = " and ".join([*([per] if per else []), *map(_shorten, names)])
        title = f"{_shorten(what)} by {grouped}" if grouped else _shorten(what)
        axes.set_title(
            fill(f"{title}: {_in_full(sum(sum(parts) for _, parts in bars), unit)} in all", 80)
        )
        if not heights:
            axes.set_axis_off()
        elif per:
            _draw_over_time(axes, Calendar(per, tz), _largest(heights, _COLOURS), unit, bool(apart))
        else:
            _draw_ranking(axes, _largest(heights, _COLOURS[:1] * _MOST_RANKED), unit)
        try:
            picture.savefig(file)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise InvalidInputError("file", f"{checks.shown(file)} failed: {error}") from error


Drawn = list[tuple[str, Heights, str]]  # each series' label, heights and colour


def _largest(heights: dict[Series, Heights], colours: Sequence[str]) -> Drawn:
    """Give the colours to the largest series, and add up all the others as one grey series."""
    ranked = sorted(heights, key=lambda series: -heights[series].total())
    drawn = [(_label(s), heights[s], colour) for s, colour in zip(ranked, colours, strict=False)]
    if others := ranked[len(colours) :]:
        rest: Heights = Counter()
        for series in others:
            rest.update(heights[series])
        label = f"{len(others):,} others" if len(others) > 1 else _label(others[0])
        drawn.append((label, rest, _GREY))
    return drawn


def _draw_over_time(
    axes: Axes, calendar: Calendar, drawn: Drawn, unit: Resource | None, name_series: bool
) -> None:
    from matplotlib import dates
    from matplotlib.collections import PolyCollection

    date2num: Any = dates.date2num
    starts = sorted({start for _, heights, _ in drawn for start, _ in heights})
    # With over 120 bars, the gaps would be too thin to draw evenly, so leave them out.
    half = 0.4 if len(starts) <= 120 else 0.5
    edges: dict[datetime, tuple[float, float]] = {}
    for start in starts:
        begin, end = date2num([*map(to_datetime, window_of(calendar, to_instant(start)))])
        # Centre each bar on its period's start, which is where the axis puts the date.
        edges[start] = begin - (end - begin) * half, begin + (end - begin) * half
    tops: dict[datetime, float] = defaultdict(float)
    entries = []
    for label, heights, colour in drawn:
        for part in Parts._fields:
            boxes = []
            for start in [start for start, its_part in heights if its_part == part]:
                (left, right), low = edges[start], tops[start]
                high = tops[start] = low + heights[start, part]
                boxes.append([(left, low), (left, high), (right, high), (right, low)])
            if boxes:
                axes.add_collection(PolyCollection(boxes, **_paint(colour, part)))
        entries.append((f"{label} ({_briefly(heights.total(), unit)})", _paint(colour, "charged")))
    axes.margins(x=0.01)
    axes.autoscale_view()
    axes.set_ylim(bottom=0)
    axes.grid(axis="y")
    _amount_axis(axes, unit)
    _date_axis(axes, calendar, starts)
    _legend(axes, drawn, unit, entries[::-1] if name_series else [])


def _paint(colour: str, part: str) -> dict[str, Any]:
    """Style a part of a bar: solid if charged, and otherwise hatched in the same colour."""
    face = colour if part == "charged" else "white"
    return {"facecolor": face, "edgecolor": colour, "hatch": _HATCHES[part], "linewidth": 0}


def _legend(
    axes: Axes, drawn: Drawn, unit: Resource | None, series: list[tuple[str, dict[str, Any]]]
) -> None:
    """Add a legend of the series, and then of each hatch pattern that the chart uses."""
    from matplotlib.patches import Patch

    totals: Counter[str] = Counter()
    for _, heights, _ in drawn:
        for (_, part), height in heights.items():
            totals[part] += height
    patterns = [
        (f"of which {part} ({_briefly(totals[part], unit)})", _paint("#555555", part))
        for part in Parts._fields[1:]
        if totals[part]
    ]
    if entries := series + patterns:
        patches, labels = [Patch(**paint) for _, paint in entries], [text for text, _ in entries]
        axes.legend(patches, labels, loc="upper left", bbox_to_anchor=(1.01, 1))


def _amount_axis(axes: Axes, unit: Resource | None) -> None:
    from matplotlib.ticker import MaxNLocator

    if unit is None:
        axes.yaxis.set_major_formatter(lambda tick, _: _abbreviate(tick))
        return
    axes.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    # A tick is a round number held in a float, so its first digits are exact and the rest noise.
    axes.yaxis.set_major_formatter(
        lambda tick, _: unit.format(int(Decimal(f"{tick:.9g}")), exact=True)
    )


def _date_axis(axes: Axes, calendar: Calendar, starts: list[datetime]) -> None:
    """Put ticks under some of the bars, far enough apart that their labels cannot overlap."""
    most = 5 if calendar.per == "hour" else 8
    room, ticks = (starts[-1] - starts[0]) / most, starts[:1]
    for start in starts[1:]:
        if start - ticks[-1] >= room:
            ticks.append(start)
    form = {"hour": "%H:%M\n%d %b %Y", "month": "%b\n%Y"}.get(calendar.per, "%d %b\n%Y")
    axes.xaxis_date(ZoneInfo(calendar.tz))
    axes.set_xticks(ticks, [f"{tick:{form}}" for tick in ticks])  # type: ignore[arg-type]
    axes.set_xlabel(calendar.tz, loc="right", color="grey")


def _draw_ranking(axes: Axes, drawn: Drawn, unit: Resource | None) -> None:
    for at, (_, heights, colour) in enumerate(drawn):
        end = 0.0
        for part in Parts._fields:
            if height := float(heights[None, part]):
                bar = axes.barh(at, height, left=end, **_paint(colour, part))
                end += height
        axes.bar_label(bar, [_in_full(heights.total(), unit)], padding=4)
    _legend(axes, drawn, unit, [])
    axes.set_yticks(range(len(drawn)), [label for label, _, _ in drawn])
    axes.set_ylim(max(len(drawn), 8) - 0.4, -0.6)
    axes.margins(x=0.12)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)


def _label(series: Series) -> str:
    return _shorten(", ".join("(none)" if part is None else part for part in series) or "all")


def _shorten(text: str) -> str:
    """Shorten a label by cutting its middle, as paths and model names differ most at the ends."""
    shown, half = printable(text), _LONGEST_LABEL // 2
    return shown if len(shown) <= _LONGEST_LABEL else f"{shown[: half - 1]}…{shown[-half:]}"


def _in_full(amount: int, unit: Resource | None) -> str:
    return unit.format(amount) if unit else f"{amount:,}"


def _briefly(amount: int, unit: Resource | None) -> str:
    return unit.format(amount) if unit else _abbreviate(amount)


def _abbreviate(figure: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if figure >= size * 0.9995:
            return f"{float(f'{figure / size:.3g}'):,g}{letter}"
    return f"{figure:g}"
