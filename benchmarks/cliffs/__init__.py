"""Single calls that meet a very long history, each beside the same call on a short one."""

from benchmarks.cliffs import holds, plans, reports, windows
from benchmarks.harness import Lab, Table


def cliffs(lab: Lab) -> Table:
    table = Table(["Work", "Database", "Takes", "Beside that"])
    for rows in (
        windows.new_window,
        plans.missed_revisions,
        windows.skewed_clocks,
        holds.free_with_many_children,
        reports.short_reports,
        holds.expired_holds,
    ):
        for row in rows(lab):
            table.add(*row)
    return table
