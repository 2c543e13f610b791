"""Putting results into docs/performance.md, and drawing its chart from them."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
# Rows of rates have a ratio with one decimal. Rows of costs, where less is better, have two.
_TARGETED = re.compile(
    r"^\| ([^|]+) \| (\w+) \| [\d,]+ \| [\d,]+ \| (\d+\.\d)x \| ([\d.]+)x", re.MULTILINE
)
_COLOURS = {"SQLite": "#3b7ea1", "PostgreSQL": "#d98e32"}


def write(name: str, markdown: str) -> None:
    section = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    text = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(
        section.sub(lambda found: found[1] + markdown + found[2], text), encoding="utf-8"
    )


def draw() -> None:
    from matplotlib import pyplot

    rows = _TARGETED.findall(PAGE.read_text(encoding="utf-8"))
    labels = [f"{work.replace('`', '')} ({database})" for work, database, _, _ in rows]
    with pyplot.rc_context({"svg.fonttype": "none", "svg.hashsalt": "budgetstore"}):
        figure, axes = pyplot.subplots(figsize=(8.5, 0.3 * len(rows) + 1), layout="constrained")
        axes.barh(labels, [float(row[2]) for row in rows], color=[_COLOURS[row[1]] for row in rows])
        for label, (_, _, ratio, target) in zip(labels, rows, strict=True):
            axes.text(max(float(ratio), float(target)) * 1.08, label, f"{ratio}x", va="center")
        axes.scatter(
            [float(row[3]) for row in rows], labels, marker="|", s=200, c="black", label="target"
        )
        axes.set(xscale="log", xlim=(0.4, 400), xlabel="times as fast as the other")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.invert_yaxis()
        axes.legend(loc="upper right")
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
