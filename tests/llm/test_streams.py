"""Streams that do not reach their end, and what the caller sees of those that do."""

import asyncio
import gc
import json
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat

import httpx2
import pytest

from budgetstore import BudgetExceededError
from budgetstore.llm import charging
from budgetstore.llm.loopback import Reply
from tests.llm.rig import OUTPUT, both_modes, every_mode, every_wire, figure, on_sqlite, settled
from tests.llm.sdks import MODEL
from tests.llm.test_failures import async_modes
from tests.support.waiting import until

pytestmark = on_sqlite
LONG = {"prompt": "word" * 1_000, "cap": 8_000}
eager_wires = pytest.mark.parametrize("wire", ["chat", "responses", "messages"])


def assert_estimated_from(rig, output_tokens):
    """The prompt has 1,000 words of a token each. The server also counts its JSON's syntax."""
    (served,) = rig.provider.served
    charged = rig.charged()
    assert 1_000 <= charged["input_tokens"] <= served.input_tokens
    assert charged == figure(charged["input_tokens"], output_tokens)
    assert rig.estimated() == [True]


@every_wire
@both_modes
async def test_a_stream_that_is_cut_is_charged_what_arrived(rig, provider):
    provider.script(Reply(output_tokens=8_000, cut_after=7))
    with pytest.raises(rig.caller.network_error):
        await rig.ask(stream=True, **LONG)
    assert_estimated_from(rig, 7)


@every_wire
async def test_a_stream_that_times_out_is_charged_what_arrived(rig, provider):
    provider.script(Reply(output_tokens=8_000, pauses_after=7, gzip=True))
    with pytest.raises(rig.caller.network_error):
        await rig.ask(stream=True, timeout=1, **LONG)  # ample for 7 tokens on a busy machine
    assert_estimated_from(rig, 7)


@pytest.mark.parametrize("wire", ["messages", "gemini"])
async def test_a_cut_stream_is_charged_the_input_that_it_had_reported(rig, provider):
    provider.script(Reply(input_tokens=10_000, cached_tokens=8_000, cut_after=7))
    with pytest.raises(rig.caller.network_error):
        await rig.ask(stream=True)
    assert rig.charged() == figure(10_000, 7, 5_600_000 + 7 * OUTPUT)


@every_wire
@both_modes
async def test_chunks_arrive_at_once_and_an_abandoned_stream_ends_with_its_block(rig, provider):
    provider.script(Reply(output_tokens=8_000, pauses_after=7))
    async with rig.charging():
        stream = await rig.send(stream=True, **LONG)
        assert await rig.read(stream, 7) == " tok" * 7
        assert rig.held()["output_tokens"] == 8_000
    assert_estimated_from(rig, 7)


@both_modes
async def test_stopping_at_the_finish_reason_is_charged_the_usage(rig, provider, mode):
    provider.script(Reply(input_tokens=25, output_tokens=90, reasoning_tokens=80, interval=0.002))
    async with rig.charging():
        stream = await rig.send(stream=True)
        await rig.read(stream, 10)
        finish = next(stream) if mode == "blocking" else await anext(stream)
        assert finish.choices[0].finish_reason == "stop"
        await settled(stream.close())
    assert (rig.charged(), rig.estimated()) == (figure(25, 90), [False])


@eager_wires  # Google's SDK sends nothing until its stream is read
@both_modes
async def test_a_stream_that_is_never_read_is_charged_its_input(rig, provider):
    provider.script(Reply(pauses_after=0))
    async with rig.charging():
        stream = await rig.send(stream=True, **LONG)
    assert_estimated_from(rig, 0)
    await settled(stream.close())
    assert_estimated_from(rig, 0)


@eager_wires
@both_modes
async def test_closing_a_stream_settles_it_and_hangs_up(rig, provider):
    provider.script(Reply(pauses_after=7))
    async with rig.charging():
        stream = await rig.send(stream=True, **LONG)
        await rig.read(stream, 7)
        await settled(stream.close())
        assert_estimated_from(rig, 7)
    await until(lambda: provider.served[0].hung_up)


@every_wire
@async_modes
async def test_a_cancelled_stream_is_charged_what_arrived(rig, provider):
    provider.script(Reply(pauses_after=7))
    async with rig.charging():
        stream = await rig.send(stream=True, **LONG)
        await rig.read(stream, 7)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(rig.read(stream), 0.01)
        assert_estimated_from(rig, 7)


@both_modes
async def test_a_stream_thrown_away_in_a_long_block_is_ended_by_the_next_call(rig, provider):
    provider.script(Reply(pauses_after=0))
    async with rig.charging():
        await rig.send(stream=True)
        gc.collect()
        await rig.send()
        assert (rig.charged()["requests"], rig.estimated()) == (2, [True, False])
    await until(lambda: provider.served[0].hung_up)


async def test_the_collector_never_calls_the_store(rig, provider):
    """It can start inside another of the store's calls, which would then wait for itself."""
    provider.script(Reply(pauses_after=7))
    async with rig.charging():
        cycle = [await rig.send(stream=True, **LONG)]
        cycle.append(cycle)
        for _ in range(1 + 7):
            next(cycle[0])
        del cycle
        gc.collect()
        assert rig.held() != {}
    assert_estimated_from(rig, 7)


@every_mode
async def test_a_stream_read_after_its_block_holds_again_and_pays_the_rest(rig, provider):
    provider.script(Reply(input_tokens=2_000, output_tokens=50, pauses_after=7))
    async with rig.charging():
        stream = await rig.send(stream=True, **LONG)
    await rig.read(stream, 7)
    assert rig.held()["output_tokens"] == 8_000
    provider.resume()
    await rig.read(stream)
    assert rig.charged() == figure(2_000, 50)


async def test_a_stream_read_after_its_block_stops_if_the_room_has_gone(rig, provider):
    provider.script(Reply(pauses_after=0))
    async with rig.charging():
        stream = await rig.send(stream=True, **LONG)
    rig.budget.set_limits({"output_tokens": 10})
    with pytest.raises(BudgetExceededError):
        await rig.read(stream)
    await until(lambda: provider.served[0].hung_up)


@async_modes
async def test_a_task_that_outlives_its_block_keeps_its_hold(rig, provider):
    provider.script(Reply(input_tokens=25, output_tokens=15, pauses_after=7))
    async with rig.charging():
        stream = await rig.send(stream=True)
        await rig.read(stream, 7)
        reader = asyncio.create_task(rig.read(stream))
        await asyncio.sleep(0)
    provider.resume()
    await reader
    assert (rig.charged(), rig.estimated()) == (figure(25, 15), [False])


@pytest.mark.parametrize("mode", ["async"])
async def test_a_plain_with_around_an_async_budget_settles_soon_after(rig, async_budget_store):
    rig.provider.script(Reply(pauses_after=0))
    with charging(async_budget_store.budget("acme")):
        stream = await rig.send(stream=True, **LONG)
    await until(lambda: not rig.held())
    assert_estimated_from(rig, 0)
    await stream.close()


async def test_a_stream_may_be_read_in_another_thread(rig, provider):
    provider.script(Reply(input_tokens=25, output_tokens=15))
    async with rig.charging():
        stream = await rig.send(stream=True)
        with ThreadPoolExecutor() as pool:
            readers = pool.submit(lambda: {threading.get_ident() for _ in stream}).result()
    assert threading.get_ident() not in readers
    assert rig.charged() == figure(25, 15)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/chat/completions", {}),
        ("/v1/chat/completions", {"stream_options": {"include_usage": False}}),
        ("/v1/chat/completions", {"stream_options": {"include_usage": True}}),
        ("/v1/responses", {}),
        ("/v1/messages", {"max_tokens": 100}),
        (f"/v1beta/models/{MODEL}:streamGenerateContent?alt=sse", {}),
    ],
)
async def test_the_caller_gets_the_very_bytes_that_it_would_have(rig, provider, path, body):
    provider.default = Reply(input_tokens=25, output_tokens=15)
    request = {"url": provider.url + path, "json": {"model": MODEL, "stream": True} | body}
    async with rig.charging():
        assert rig.http.post(**request).content == httpx2.post(**request).content
    assert (rig.charged(), rig.estimated()) == (figure(25, 15), [False])


TEXT = b"data: " + json.dumps({"choices": [{"delta": {"content": ' "usage":{'}}]}).encode()
USAGE = b'data: {"choices": [],\ndata: "usage": {"prompt_tokens": 25, "completion_tokens": 15}}'


def relayed(rig, chunks):
    reply = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=chunks)
    rig.connect(transport=httpx2.MockTransport(lambda _: reply))
    url, body = f"{rig.provider.url}/chat/completions", {"model": MODEL, "stream": True}
    with charging(rig.budget), rig.http.stream("POST", url, json=body) as response:
        yield from response.iter_bytes()


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 7, 1_000])
async def test_events_may_be_split_anywhere_and_end_their_lines_any_way(rig, newline, size):
    def stream(*events):
        return b"\n\n".join(events).replace(b"\n", newline)

    sent = stream(b": hello", TEXT, USAGE, b"data: [DONE]")
    chunks = (sent[at : at + size] for at in range(0, len(sent), size))
    assert b"".join(relayed(rig, chunks)) == stream(b": hello", TEXT, b"data: [DONE]")
    assert rig.charged() == figure(25, 15)


async def test_memory_does_not_grow_with_a_stream(rig):
    chunks = relayed(rig, chain((TEXT + b"\n\n" for _ in repeat(None, 5_000)), [USAGE]))
    next(chunks)
    tracemalloc.start()
    try:
        for _ in range(4_999):
            next(chunks)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [*chunks] == []
    assert peak < 80_000 < 5_000 * len(TEXT)
