"""What metering adds to a model call, in CPU time."""

import multiprocessing
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from statistics import median

import anthropic
import httpx2
import openai

from benchmarks.harness import PLENTY, Lab, Table
from budgetstore import Budget, BudgetStore, usd
from budgetstore.llm import charging, http_client, instrument
from budgetstore.llm.loopback import Loopback, Reply

CHUNKS = 2_000
INTERVAL = 0.0003  # far faster than a model, and slow enough that each chunk is read alone
CONVERSATION = [{"role": role, "content": "word " * 100} for role in ("user", "assistant") * 10]
HUGE = [{"role": "user", "content": "word " * 2_000_000}]
COUNTS = {"input_tokens": 900, "output_tokens": 90, "cached_tokens": 0, "reasoning_tokens": 0}
ACTUAL = {"cost": 9_000, **COUNTS, "tokens": 990, "requests": 1}
WORST = {name: 2 * amount or 900 for name, amount in ACTUAL.items()}

Call = Callable[[int | None, bool, list], object]  # output tokens, whether to stream, messages


def _serve(pipe: Connection, reply: Reply) -> None:
    with Loopback(reply) as provider:
        pipe.send(provider.url)
        while not pipe.poll(0.5):
            provider.served.clear()


@contextmanager
def _provider(output_tokens: int = 10**6, interval: float = 0) -> Iterator[str]:
    """In a process of its own, so that its CPU time is not counted."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    reply = Reply(output_tokens=output_tokens, interval=interval)
    process = context.Process(target=_serve, args=(theirs, reply), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join()


def _openai(url: str, http: httpx2.Client) -> Call:
    sdk = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", http_client=http)
    return lambda cap, stream, messages: sdk.chat.completions.create(
        model="gpt-5", messages=messages, max_completion_tokens=cap, stream=stream
    )


def _anthropic(url: str, http: httpx2.Client) -> Call:
    sdk = anthropic.Anthropic(base_url=url, api_key="unused", http_client=http)
    return lambda cap, stream, messages: sdk.messages.create(
        model="claude-haiku-4-5", messages=messages, max_tokens=cap, stream=stream
    )


def _make(call: Call, cap: int | None, stream: bool, messages: list) -> None:
    reply = call(cap, stream, messages)
    for _ in reply if stream else ():
        pass


def _milliseconds(work: Callable[[], None]) -> float:
    started = time.process_time()
    work()
    return (time.process_time() - started) * 1e3


def _interleaved(base: Callable[[], float], other: Callable[[], float], pairs: int) -> list[float]:
    """The median of `base`, and of what `other` adds to it. They take turns at going first."""
    base(), other()  # to warm up
    taken = [(base(), other()) if n % 2 else (other(), base())[::-1] for n in range(pairs)]
    return [median(first for first, _ in taken), median(second - first for first, second in taken)]


def _compare(budget: Budget, plain: Call, metered: Call, request: tuple, pairs: int) -> list[float]:
    """The median CPU of a plain call in a hold made by hand, and of what metering adds to it."""

    def by_hand() -> None:
        with budget.spend(WORST, tags={"model": "gpt-5", "provider": "openai"}) as hold:
            _make(plain, *request)
            hold.report(ACTUAL, overage="charge")

    def by_meter() -> None:
        with charging(budget):
            _make(metered, *request)

    return _interleaved(lambda: _milliseconds(by_hand), lambda: _milliseconds(by_meter), pairs)


def _peak_kilobytes(budget: Budget, metered: Call, chunks: int) -> float:
    tracemalloc.start()
    with charging(budget):
        _make(metered, chunks, True, CONVERSATION)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e3


def _other_requests(budget: Budget, url: str) -> list[float]:
    """The median CPU of a request that is no model call, and what `instrument` adds in a block."""
    with httpx2.Client() as client, charging(budget):

        def post() -> float:
            send = partial(client.post, f"{url}/orders", json=CONVERSATION)
            send()  # patching a class, or undoing that, empties the interpreter's caches
            return _milliseconds(send)

        def instrumented() -> float:
            with instrument():
                return post()

        return _interleaved(post, instrumented, 1_000)


def _of_a_call(hand: float, added: float) -> list[str]:
    return [f"{hand:.1f} ms", f"{added:.2f} ms", "0.5 ms" + ("" if added <= 0.5 else ", missed")]


def _measure(store: BudgetStore) -> Table:
    table = Table(["Call", "SDK", "By hand", "Metering adds", "Target"])
    budget = store.create_budget("bench", limits={"cost": PLENTY})
    with _provider() as url, _provider(interval=INTERVAL) as paced_url:
        for name, connect in {"openai": _openai, "anthropic": _anthropic}.items():
            calls = connect(url, httpx2.Client()), connect(url, http_client())

            hand, added = _compare(budget, *calls, (20, False, CONVERSATION), 300)
            table.add("20 messages", name, *_of_a_call(hand, added))
            if name == "openai":
                table.publish("What metering adds to a model call", "SQLite", f"{added:.1f} ms")

            paced = connect(paced_url, httpx2.Client()), connect(paced_url, http_client())
            for how, each, pairs in ("one by one", paced, 12), ("all at once", calls, 32):
                hand, added = _compare(budget, *each, (CHUNKS, True, CONVERSATION), pairs)
                target = "5%" + ("" if added <= 0.05 * hand else ", missed")
                what = f"{CHUNKS:,} chunks that arrive {how}"
                table.add(what, name, f"{hand:.0f} ms", f"{added / hand:.1%}", target)

            hand, added = _compare(budget, *calls, (20, False, HUGE), 6)
            table.add("A 10 MB request", name, f"{hand:.0f} ms", f"{added:.0f} ms", "")

            short, long = (_peak_kilobytes(budget, calls[1], n) for n in (1_000, 12_000))
            what = "Peak memory at 1,000 and 12,000 chunks"
            table.add(what, name, "", f"{short:,.0f} and {long:,.0f} kB in all", "no growth")

    with _provider(output_tokens=20) as url, instrument():
        plain = _openai(url, httpx2.Client())
        tight = store.create_budget("tight", limits={"cost": usd(5)})
        for room, payer in {"ample room": budget, "$5 of room": tight}.items():
            hand, added = _compare(payer, plain, plain, (None, False, CONVERSATION), 300)
            what = f"20 messages and no output cap, with {room}, under `instrument()`"
            table.add(what, "openai", *_of_a_call(hand, added))
        table.publish("The same near a limit, with no output cap", "SQLite", f"{added:.1f} ms")
    with _provider() as url:
        hand, added = _other_requests(budget, url)
        what = "Another request in a block, under `instrument()`"
        target = "within 2%" + ("" if added <= 0.02 * hand else ", missed")  # which is the noise
        table.add(what, "httpx2", f"{hand:.2f} ms", f"{added * 1e3:z.0f} µs", target)
    return table


def llm(lab: Lab) -> Table:
    with lab.store("sqlite") as store:
        return _measure(store)
