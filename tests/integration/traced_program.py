"""A program that spends under a real tracer, and prints the SQL that the tracer recorded.

Its arguments are the tracer's name, a database URL, and a loopback port for the tracer's agent.
Every span is kept in memory, and none is sent.
"""

import json
import sys
from datetime import UTC, datetime
from functools import partial

import sqlalchemy

from budgetstore import BudgetStore
from tests.integration.crowd import Gate


def sentry(url, port):
    import sentry_sdk
    from sentry_sdk.integrations.sqlalchemy import SqlalchemyIntegration
    from sentry_sdk.transport import Transport

    sent = []

    class InMemory(Transport):
        def capture_envelope(self, envelope):
            sent.append(envelope.serialize().decode())

    sentry_sdk.init(
        f"http://key@127.0.0.1:{port}/1",
        transport=InMemory,
        traces_sample_rate=1.0,
        default_integrations=False,
        integrations=[SqlalchemyIntegration()],
    )

    def recorded():
        sentry_sdk.flush()
        return sent

    return sqlalchemy.create_engine(url), recorded


def ddtrace(url, port):
    from ddtrace import patch
    from ddtrace.trace import TraceFilter, tracer

    statements = []

    class KeepInMemory(TraceFilter):
        def process_trace(self, trace):
            statements.extend(span.resource for span in trace)

    tracer.configure(trace_processors=[KeepInMemory()])
    patch(sqlalchemy=True)
    return sqlalchemy.create_engine(url), lambda: statements


def opentelemetry(url, port):
    from opentelemetry.instrumentation.sqlalchemy import SQLAlchemyInstrumentor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    engine = sqlalchemy.create_engine(url)
    # The commenter adds each span's id to its statement, so no two callers send the same text.
    SQLAlchemyInstrumentor().instrument(
        engine=engine, tracer_provider=provider, enable_commenter=True, skip_dep_check=True
    )
    return engine, lambda: [str(dict(span.attributes)) for span in exporter.get_finished_spans()]


if __name__ == "__main__":
    name, url, port = sys.argv[1:]
    engine, recorded = globals()[name](url, port)
    gate = Gate(partial(datetime.now, UTC))
    with BudgetStore(engine, clock=gate, lock_timeout=60) as store:
        consume = partial(store.budget("org").consume, {"cost": 1})
        assert all(gate.let_in_together(store, [consume] * 8))
    print(json.dumps(recorded()))
