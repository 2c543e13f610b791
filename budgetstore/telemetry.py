"""OpenTelemetry spans and counters. Needs the `otel` extra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from opentelemetry import metrics, trace

from budgetstore import errors
from budgetstore.api.store import AsyncBudgetStore, BudgetStore
from budgetstore.rules.core.state import Outcome

# A refusal is the store working as intended, so it must not count towards a service's error rate.
_REFUSALS = (
    errors.BudgetCancelledError,
    errors.BudgetExceededError,
    errors.BudgetSuspendedError,
    errors.DeadlineExceededError,
    errors.DuplicateRequestError,
)


def instrument(
    store: BudgetStore | AsyncBudgetStore,
    *,
    tracer_provider: trace.TracerProvider | None = None,
    meter_provider: metrics.MeterProvider | None = None,
) -> None:
    """Report every later call on the store, its budgets and its holds.

    The providers default to OpenTelemetry's global ones. This does not touch the database.
    """
    tracer = trace.get_tracer("budgetstore", tracer_provider=tracer_provider)
    meter = metrics.get_meter("budgetstore", meter_provider=meter_provider)
    store._executor.observer = _Reporter(tracer, meter)


class _Reporter:
    def __init__(self, tracer: trace.Tracer, meter: metrics.Meter) -> None:
        self._tracer = tracer
        self._decisions = meter.create_counter(
            "budgetstore.decisions", "{decision}", "Mutations answered, replays included"
        )
        self._refusals = meter.create_counter(
            "budgetstore.refusals", "{refusal}", "Requests that a cap refused"
        )

    @contextmanager
    def span(self, call: str) -> Iterator[None]:
        with self._tracer.start_as_current_span(
            f"budgetstore.{call}", record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield
            except _REFUSALS as refusal:
                span.set_attribute("budgetstore.refusal", type(refusal).__name__)
                raise
            except Exception as error:
                span.record_exception(error)
                span.set_status(trace.StatusCode.ERROR, f"{type(error).__name__}: {error}")
                raise

    def decided(self, outcomes: Sequence[Outcome]) -> None:
        # A metric names no tenant or hold, because each name would make a new time series.
        for outcome in outcomes:
            event, replayed = outcome.event, outcome.replayed
            if event is None:
                continue
            answer: dict[str, str | bool] = {
                "kind": str(event.kind),
                "allowed": event.allowed,
                "replayed": replayed,
            }
            self._decisions.add(1, answer)
            if not event.allowed and not replayed:
                self._refusals.add(1, {"resource": event.details["denial"]["resource"]})
            if len(outcomes) == 1:
                named = {"event_id": event.event_id, **answer}
                trace.get_current_span().set_attributes(
                    {f"budgetstore.{name}": value for name, value in named.items()}
                )
