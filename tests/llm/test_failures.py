"""An attempt that fails is charged only if the provider may have done the work."""

import asyncio
import socket

import anyio
import pytest

from budgetstore.llm.loopback import Reply
from tests.llm.rig import PARTS, both_modes, every_wire, figure, on_sqlite
from tests.support.waiting import PATIENCE, until

pytestmark = on_sqlite
async_modes = pytest.mark.parametrize("mode", ["async", "mixed"])


def only_hold(rig):
    """What the one attempt held, as amounts."""
    (admitted,) = rig.store.events(kind="authorize")
    return {name: amount for name, amount in admitted.exposure.items() if name not in PARTS}


@every_wire
@both_modes
async def test_retries_after_429_and_5xx_are_charged_once(rig, provider):
    rig.connect(retries=3)
    provider.default = Reply(input_tokens=25, output_tokens=15)
    for stream in (False, True):
        provider.script(Reply(status=429), Reply(status=500), Reply(status=503, gzip=True))
        await rig.ask(stream=stream)
    assert len(provider.served) == 8
    assert rig.charged() == figure(50, 30, requests=2)


@every_wire
@pytest.mark.parametrize("status", [400, 402])
async def test_a_providers_error_is_free_and_stays_the_sdks_error(rig, provider, status):
    provider.script(Reply(status=status))
    with pytest.raises(rig.caller.status_error, match="as scripted"):
        await rig.ask()
    assert rig.charged() == {}


@every_wire
@both_modes
async def test_a_failure_to_connect_is_free(rig):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        rig.connect(f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(rig.caller.network_error):
            await rig.ask()
    assert (len(rig.store.holds()), rig.charged()) == (1, {})


@every_wire
@both_modes
async def test_a_timeout_after_sending_is_charged_its_hold(rig, provider):
    provider.script(Reply(stalls=True))
    rig.limit_reads(0.02)
    with pytest.raises(rig.caller.network_error):
        await rig.ask()
    assert rig.charged() == only_hold(rig)
    assert (rig.charged()["output_tokens"], rig.estimated()) == (100, [True])


async def test_each_attempt_that_timed_out_is_charged(rig, provider):
    rig.connect(retries=1)
    provider.script(Reply(stalls=True), Reply(output_tokens=15))
    rig.limit_reads(0.02, PATIENCE)
    await rig.ask()
    assert (rig.charged()["output_tokens"], rig.estimated()) == (115, [True, False])


@both_modes
async def test_a_plain_reply_that_is_cut_is_charged_its_hold(rig, provider):
    provider.script(Reply(cut_after=30))
    with pytest.raises(rig.caller.network_error):
        await rig.ask()
    assert rig.charged() == only_hold(rig)


@async_modes
@pytest.mark.parametrize(("stream", "output_tokens"), [(False, 100), (True, 0)])
async def test_a_call_cancelled_before_its_reply(rig, provider, stream, output_tokens):
    provider.script(Reply(stalls=True))
    call = asyncio.create_task(rig.ask(stream=stream))
    await until(lambda: provider.served)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert rig.charged().get("output_tokens", 0) == output_tokens
    assert (rig.charged()["requests"], rig.estimated()) == (1, [True])


@async_modes
async def test_an_anyio_scope_does_not_cancel_the_settlement(rig, provider):
    provider.script(Reply(stalls=True))
    async with anyio.create_task_group() as group:
        group.start_soon(rig.ask)
        await until(lambda: provider.served)
        group.cancel_scope.cancel()
    assert rig.charged() == only_hold(rig)


@async_modes
@pytest.mark.parametrize("stream", [False, True])
async def test_cancelling_again_and_again_at_any_step_leaves_no_hold(rig, provider, stream):
    await rig.ask()
    for steps in (0, 1, 2, 3, 4, 6, 8, 12, 16, 32):
        call = asyncio.create_task(rig.ask(stream=stream))
        for _ in range(steps):
            await asyncio.sleep(0.0001)
        while call.cancel():
            await asyncio.sleep(0.0001)
        assert rig.held() == {}
    assert rig.charged()["requests"] >= len(provider.served)
