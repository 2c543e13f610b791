import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(example, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / example, *arguments], text=True)


def test_the_quickstart_spends_up_to_its_cap(empty_url):
    printed = run("quickstart.py", empty_url)
    assert printed.count("stopped after") == 4 and "4 were refused" in printed
    spent = Decimal(re.search(r"calls spent \$(\d\.\d\d) of \$3.00", printed)[1])
    assert 0 < spent <= 3


def test_the_agents_sub_tasks_each_meet_their_own_limit(empty_url):
    assert run("agent.py", empty_url).splitlines()[:4] == [
        "summarise: finished",
        "search: out of calls",
        "read: out of tokens",
        "ponder: out of time",
    ]
