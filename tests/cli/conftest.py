import json
import shlex

import pytest
from click.testing import CliRunner

from budgetstore.cli import main


class Cli:
    def __init__(self, url):
        self._runner = CliRunner(env={"BUDGETSTORE_URL": url}, catch_exceptions=False)

    def run(self, line, *arguments, **options):
        return self._runner.invoke(main, [*shlex.split(line), *arguments], **options)

    def __call__(self, line, *arguments, **options):
        result = self.run(line, *arguments, **options)
        assert result.exit_code == 0, result.output
        return result.stdout

    def json(self, line, *arguments):
        return json.loads(self(line, *arguments, "--json"))

    def error(self, line, *arguments):
        result = self.run(line, *arguments)
        assert result.exit_code != 0
        [message] = result.stderr.splitlines()
        return message


@pytest.fixture
def cli(budget_url):
    return Cli(budget_url)
