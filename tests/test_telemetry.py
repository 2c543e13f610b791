import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from budgetstore import Authorize, BudgetExceededError, BudgetStoreError, Grant
from budgetstore.telemetry import instrument

GRANT = Grant("api", max_invocations=1, max_cost_per_invocation=5)


class Collector:
    def __init__(self, store):
        self._spans, self._metrics = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracing = TracerProvider()
        self.tracing.add_span_processor(SimpleSpanProcessor(self._spans))
        meters = MeterProvider([self._metrics])
        instrument(store, tracer_provider=self.tracing, meter_provider=meters)

    @property
    def spans(self):
        return self._spans.get_finished_spans()

    def counts(self, name):
        [scope] = self._metrics.get_metrics_data().resource_metrics[0].scope_metrics
        [metric] = [metric for metric in scope.metrics if metric.name == name]
        return {tuple(point.attributes.values()): point.value for point in metric.data.data_points}


def test_each_call_is_a_span(budget_store):
    collector = Collector(budget_store)
    budget_store.spend(GRANT, "a").commit(3)
    with pytest.raises(BudgetExceededError):
        budget_store.spend(GRANT, "b")
    budget_store.usage(GRANT)
    assert [(s.name, s.attributes.get("budgetstore.allowed")) for s in collector.spans] == [
        ("budgetstore.spend", True),
        ("budgetstore.commit", True),
        ("budgetstore.spend", False),
        ("budgetstore.usage", None),
    ]


def test_a_refusal_is_no_error_but_a_mistake_is(budget_store):
    budget_store.spend(GRANT, "a")
    ended = budget_store.create_budget("ended")
    ended.cancel()
    collector = Collector(budget_store)
    for call in (
        lambda: budget_store.spend(GRANT, "b"),
        lambda: budget_store.spend(GRANT, "a"),
        lambda: ended.consume({"cost": 1}),
        lambda: budget_store.attach("nonsense"),
    ):
        with pytest.raises(BudgetStoreError):
            call()
    assert [
        (span.status.is_ok, len(span.events), span.attributes.get("budgetstore.refusal"))
        for span in collector.spans
    ] == [
        (True, 0, "BudgetExceededError"),
        (True, 0, "DuplicateRequestError"),
        (True, 0, "BudgetCancelledError"),
        (False, 1, None),
    ]


def test_decisions_and_refusals_are_counted_in_batches_too(budget_store):
    collector = Collector(budget_store)
    budget_store.apply([Authorize(GRANT, request_id) for request_id in "abcc"])
    assert collector.counts("budgetstore.decisions") == {
        ("authorize", True, False): 1,
        ("authorize", False, False): 2,
        ("authorize", False, True): 1,
    }
    assert collector.counts("budgetstore.refusals") == {("invocations",): 2}


@pytest.mark.anyio
async def test_an_async_call_is_a_child_of_the_callers_span(async_budget_store):
    collector = Collector(async_budget_store)
    with collector.tracing.get_tracer("app").start_as_current_span("request") as request:
        async with async_budget_store.spend(GRANT, "a"):
            pass
    ours = collector.spans[:-1]
    assert [span.name for span in ours] == ["budgetstore.spend", "budgetstore.leave"]
    assert {span.parent.span_id for span in ours} == {request.get_span_context().span_id}
