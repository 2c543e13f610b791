"""The real Sentry, ddtrace and OpenTelemetry integrations see calls, and leave commits shared."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.concurrency.observing import commits
from tests.integration.drivers import on

DDTRACE_FEATURES = (
    "DD_INSTRUMENTATION_TELEMETRY_ENABLED",
    "DD_REMOTE_CONFIGURATION_ENABLED",
    "DD_CRASHTRACKING_ENABLED",
    "DD_RUNTIME_METRICS_ENABLED",
    "DD_TRACE_STATS_COMPUTATION_ENABLED",
)


@on("psycopg")
@pytest.mark.parametrize("tracer", ["sentry", "ddtrace", "opentelemetry"])
def test_a_tracer_sees_the_write_and_callers_still_share_commits(app, tracer):
    budget = app.store().create_budget("org", limits={"cost": 100})
    url = app.engine().url.render_as_string(hide_password=False)
    # Each tracer patches SQLAlchemy for good, so it gets a process of its own. Its agent's address
    # is a port that this test holds and does not listen on.
    with socket.socket() as agent:
        agent.bind(("127.0.0.1", 0))
        port = agent.getsockname()[1]
        addresses = {
            "DD_TRACE_AGENT_URL": f"http://127.0.0.1:{port}",
            "DD_DOGSTATSD_URL": f"udp://127.0.0.1:{port}",
        }
        result = subprocess.run(
            [sys.executable, "-m", "tests.integration.traced_program", tracer, url, str(port)],
            env={**os.environ, **dict.fromkeys(DDTRACE_FEATURES, "false"), **addresses},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert result.returncode == 0, result.stderr
    assert "budgetstore_write" in result.stdout
    # One commit made the budget. Then came the first caller, the second, and the other six.
    assert (budget.remaining("cost"), commits(app.url)) == (92, 4)
