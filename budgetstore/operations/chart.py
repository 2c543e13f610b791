"""A report as a picture. matplotlib is loaded only to draw one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from importlib.util import find_spec
from os import PathLike
from textwrap import fill
from typing import IO, TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core.periods import window_of
from budgetstore.rules.core.timeline import Calendar
from budgetstore.values import checks
from budgetstore.values.groupings import PERIODS, TAG
from budgetstore.values.instants import to_datetime, to_instant
from budgetstore.values.printing import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Series = tuple[str | None, ...]  # the parts of a key that are no periods
Bars = Sequence[tuple[tuple[Any, ...], int]]  # each row's key, and its figure

# Paul Tol's muted scheme, which people with colour blindness can tell apart.
_COLOURS = ("#332288", "#88ccee", "#44aa99", "#ddcc77", "#cc6677", "#117733", "#aa4499", "#999933")
_GREY = "#d0d0d0"
_MOST_RANKED = 20
_LONGEST_LABEL = 40
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # or a tag with two dollar signs would be read as a formula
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
    "legend.frameon": False,
    "figure.constrained_layout.w_pad": 0.15,
    "figure.constrained_layout.h_pad": 0.15,
    "svg.fonttype": "none",
}


def draw(
    file: str | PathLike[str] | IO[bytes], by: Sequence[str], tz: str, what: str, bars: Bars
) -> None:
    if find_spec("matplotlib") is None:
        raise ImportError("plotting needs matplotlib: install budgetstore with its [plot] extra")
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    per = next((name for name in PERIODS if name in by), None)
    apart = [at for at, name in enumerate(by) if name not in PERIODS]
    heights: dict[Series, Counter[Any]] = defaultdict(Counter)  # by the period's start
    for key, figure in bars:
        if figure:
            heights[tuple(key[at] for at in apart)][per and key[by.index(per)]] += figure
    names = [by[at].removeprefix(TAG) for at in apart]
    with rc_context(_STYLE):
        picture = Figure(figsize=(10, 5.5), dpi=150, layout="constrained")
        axes = picture.add_subplot()
        grouped = " and ".join([*([per] if per else []), *map(_short, names)])
        title = f"{_short(what)} by {grouped}" if grouped else _short(what)
        axes.set_title(fill(f"{title}: {sum(figure for _, figure in bars):,} in all", 80))
        if not heights:
            axes.set_axis_off()
        elif per:
            _stack(axes, Calendar(per, tz), _largest(heights, len(_COLOURS)), bool(apart))
        else:
            _rank(axes, _largest(heights, _MOST_RANKED))
        try:
            picture.savefig(file)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise InvalidInputError("file", f"{checks.shown(file)} failed: {error}") from error


Drawn = list[tuple[str, Counter[Any], bool]]  # a label, its heights, and whether it is the rest


def _largest(heights: dict[Series, Counter[Any]], most: int) -> Drawn:
    ranked = sorted(heights, key=lambda series: -heights[series].total())
    drawn = [(_label(series), heights[series], False) for series in ranked[:most]]
    rest: Counter[Any] = Counter()
    for series in ranked[most:]:
        rest.update(heights[series])
    if rest:
        many = len(ranked) - most
        drawn.append((f"{many:,} others" if many > 1 else _label(ranked[-1]), rest, True))
    return drawn


def _stack(axes: Axes, calendar: Calendar, drawn: Drawn, legend: bool) -> None:
    from matplotlib import dates
    from matplotlib.collections import PolyCollection

    date2num: Any = dates.date2num
    edges: dict[datetime, tuple[float, float]] = {}
    for start in {start for _, heights, _ in drawn for start in heights}:
        left, right = date2num([*map(to_datetime, window_of(calendar, to_instant(start)))])
        edges[start] = left, right
    # Gaps between very thin bars would only shimmer.
    gap = 0.1 if len(edges) <= 120 else 0
    # A bar is centred on its start, which is where the axis puts its date.
    edges = {
        at: (a - (b - a) * (0.5 - gap), a + (b - a) * (0.5 - gap)) for at, (a, b) in edges.items()
    }
    tops: dict[datetime, float] = defaultdict(float)
    layers = []
    for (_, heights, is_rest), colour in zip(drawn, (*_COLOURS, _GREY), strict=False):
        boxes = []
        for start, height in heights.items():
            (left, right), low = edges[start], tops[start]
            high = tops[start] = low + height
            boxes.append([(left, low), (left, high), (right, high), (right, low)])
        layers.append(PolyCollection(boxes, facecolors=_GREY if is_rest else colour, linewidths=0))
        axes.add_collection(layers[-1])
    axes.margins(x=0.01)
    axes.autoscale_view()
    axes.set_ylim(bottom=0)
    axes.grid(axis="y")
    axes.yaxis.set_major_formatter(lambda figure, _: _rounded(figure))
    _date_axis(axes, calendar, sorted(edges))
    if legend:
        labels = [f"{label} ({_rounded(heights.total())})" for label, heights, _ in drawn]
        axes.legend(layers[::-1], labels[::-1], loc="upper left", bbox_to_anchor=(1.01, 1))


def _date_axis(axes: Axes, calendar: Calendar, starts: list[datetime]) -> None:
    """Ticks stand under bars, and far enough apart that their labels cannot touch."""
    most = 5 if calendar.per == "hour" else 8
    room, ticks = (starts[-1] - starts[0]) / most, starts[:1]
    for start in starts[1:]:
        if start - ticks[-1] >= room:
            ticks.append(start)
    form = {"hour": "%H:%M\n%d %b %Y", "month": "%b\n%Y"}.get(calendar.per, "%d %b\n%Y")
    axes.xaxis_date(ZoneInfo(calendar.tz))
    axes.set_xticks(ticks, [f"{tick:{form}}" for tick in ticks])  # type: ignore[arg-type]
    axes.set_xlabel(calendar.tz, loc="right", color="grey")


def _rank(axes: Axes, drawn: Drawn) -> None:
    totals = [heights.total() for _, heights, _ in drawn]
    colours = [_GREY if is_rest else _COLOURS[0] for _, _, is_rest in drawn]
    bars = axes.barh(range(len(drawn)), [*map(float, totals)], color=colours)
    axes.bar_label(bars, [f"{total:,}" for total in totals], padding=4)
    axes.set_yticks(range(len(drawn)), [label for label, _, _ in drawn])
    axes.set_ylim(max(len(drawn), 8) - 0.4, -0.6)
    axes.margins(x=0.12)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)


def _label(series: Series) -> str:
    return _short(", ".join("(none)" if part is None else part for part in series) or "all")


def _short(text: str) -> str:
    """Paths and model names differ most at their ends, so the middle goes."""
    shown, half = printable(text), _LONGEST_LABEL // 2
    return shown if len(shown) <= _LONGEST_LABEL else f"{shown[: half - 1]}…{shown[-half:]}"


def _rounded(figure: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if figure >= size * 0.9995:
            return f"{float(f'{figure / size:.3g}'):,g}{letter}"
    return f"{figure:g}"
