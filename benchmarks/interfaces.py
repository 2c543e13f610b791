"""Every call through every way in."""

import asyncio

from benchmarks.calls import Timings, prepare, script, settled
from benchmarks.harness import Lab, Table
from benchmarks.ways import Way, ways_into

ROUNDS = 40


async def _time(way: Way, url: str) -> dict[str, float]:
    (store, session), timings = way.open(url), Timings()
    await prepare(store)
    for _ in range(ROUNDS):
        if way.joined:  # the caller's commit is part of the time
            await timings.run(script(store.using(session), 50, joined=True), session.commit)
        else:
            await timings.run(script(store, 50))
    for close in (session.close, store.close, session.bind.dispose):
        await settled(close())
    return timings.microseconds()


def _calls(lab: Lab, database: str) -> Table:
    columns = {}
    for way in ways_into(database):
        with lab.migrated(database) as direct, way.reaching(direct) as url:
            columns[way.name] = asyncio.run(_time(way, url))
    table, timed = Table(["Call", *columns]), [*columns.values()]
    for name in timed[0]:
        table.add(name, *(f"{each[name]:,.0f}" if name in each else "" for each in timed))
    return table


def sqlite_calls(lab: Lab) -> Table:
    return _calls(lab, "sqlite")


def postgresql_calls(lab: Lab) -> Table:
    return _calls(lab, "postgresql")
