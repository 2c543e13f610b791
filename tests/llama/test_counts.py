"""The three formats that the server speaks, each through its provider's SDK."""

import openai
import pytest

from budgetstore import BudgetExceededError
from budgetstore.llm import charging
from tests.llm.rig import CACHED, INPUT, OUTPUT
from tests.llm.sdks import MODEL, SDKS

pytestmark = pytest.mark.budgetstore_db("sqlite")
every_wire = pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
QUESTION = "What is the capital of France?"
SETTING = (
    "A lighthouse keeper lives alone on a small island, twelve miles from the nearest harbour. "
    "One winter evening the lamp goes out, just as a fishing boat is coming home through the fog. "
)
ENDLESS = {"prompt": "Tell a long story.", "extra_body": {"ignore_eos": True}}


@pytest.fixture
def caller(wire, server):
    return SDKS[wire](server.url, None, is_async=False, strict=False)


def ask(caller, stream, **options):
    """The whole reply, or all its events, as text."""
    reply = caller.send(stream=stream, **options)
    return str([*reply] if stream else reply)


def price(counts):
    return counts.read * INPUT + counts.written * OUTPUT


def assert_charged_exactly(budget, bill, counts):
    [call] = bill.calls
    assert (call.input_tokens, call.output_tokens, call.estimated) == (*counts, False)
    assert budget.snapshot().resources["cost"].consumed == price(counts)


@every_wire
@plain_and_streamed
def test_a_whole_answer(caller, stream, server, budget):
    with charging(budget) as bill:
        assert "Paris" in ask(caller, stream, prompt=QUESTION, cap=200)
    assert_charged_exactly(budget, bill, counts := server.new_counts())
    assert 0 < counts.written < 200


@every_wire
@plain_and_streamed
def test_an_answer_that_ends_at_its_output_cap(caller, stream, server, budget):
    with charging(budget) as bill:
        ask(caller, stream, cap=20, **ENDLESS)
    assert_charged_exactly(budget, bill, counts := server.new_counts())
    assert counts.written == 20


@every_wire
@plain_and_streamed
def test_a_tool_call(caller, stream, server, budget):
    with charging(budget) as bill:
        assert "name='look_up'" in ask(caller, stream, prompt="Look up Paris.", tools=True)
    assert_charged_exactly(budget, bill, server.new_counts())


@every_wire
@plain_and_streamed
def test_a_cached_prompt(caller, stream, server, budget):
    ask(caller, stream, prompt=QUESTION, cap=16)
    whole_prompt = server.new_counts().read
    with charging(budget) as bill:
        ask(caller, stream, prompt=QUESTION, cap=16)
    counts = server.new_counts()
    assert counts.read < whole_prompt == bill.calls[0].input_tokens
    assert bill.cost == price(counts) + (whole_prompt - counts.read) * CACHED


@every_wire
def test_a_stream_that_is_closed_early_stops_the_server_and_is_estimated(caller, server, budget):
    # The prompt is long enough to outweigh the server's own system prompt, which no client sees.
    request = ENDLESS | {"prompt": f"{SETTING * 3}Write ten paragraphs about what happens next."}
    with charging(budget) as bill, caller.send(stream=True, cap=2_000, **request) as stream:
        pieces = filter(None, map(caller.piece, stream))
        for _ in range(30):
            next(pieces)
    [call], counts = bill.calls, server.new_counts()
    assert call.estimated
    assert 30 <= counts.written < 2_000
    assert call.output_tokens == pytest.approx(30, rel=0.3)
    assert call.input_tokens == pytest.approx(counts.read, rel=1 / 3)


def test_embeddings(server, budget):
    texts = ["The capital of France is Paris.", "Zwölf Boxkämpfer"]
    with charging(budget) as bill:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
        assert len(client.embeddings.create(model=MODEL, input=texts).data) == 2
    tokens = sum(map(server.tokens_in, texts))  # the server's metrics leave embeddings out
    assert_charged_exactly(budget, bill, server.new_counts()._replace(read=tokens, written=0))


@pytest.mark.parametrize("wire", ["chat", "responses"])  # Messages always has a cap
@plain_and_streamed
def test_an_uncapped_call_stays_under_a_small_budget(caller, stream, server, budget):
    budget.set_limits({"cost": (cap := 320 * OUTPUT)})
    with pytest.raises(BudgetExceededError), charging(budget) as bill:
        ask(caller, stream, cap=None, **ENDLESS)
        ask(caller, stream, cap=None, **ENDLESS)
    assert_charged_exactly(budget, bill, counts := server.new_counts())
    assert cap * 0.8 < price(counts) <= cap
    assert bill.calls[0].cut
