import re
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "llm_agent.py"


def test_the_agent_works_until_its_budget_stops_it(capsys):
    runpy.run_path(EXAMPLE)["main"]("sqlite://")
    printed = capsys.readouterr().out
    left = float(re.search(r"stopped: .* has \$([\d.]+) of 'cost' left", printed)[1])
    spent = dict(re.findall(r"(\S+): \d+ calls, \$([\d.]+)", printed))
    assert [*spent] == ["gpt-5", "gpt-5-mini"]
    assert (
        0 < left < 0.05 and abs(left + sum(map(float, spent.values())) - 0.05) < 0.001
    )  # as rounded
