"""For a longer hunt: BUDGETSTORE_TEST_EXAMPLES=1000 pytest tests/model --timeout=0"""

import os
from contextlib import ExitStack, closing

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.model.workload import ACTIONS, Workload

EXAMPLES = int(os.environ.get("BUDGETSTORE_TEST_EXAMPLES", "10"))


class StoreAndModel(RuleBasedStateMachine):
    def __init__(self, database):
        super().__init__()
        self.stack = ExitStack()
        url = self.stack.enter_context(database)
        self.workload = self.stack.enter_context(closing(Workload(url)))

    @rule(action=st.sampled_from(ACTIONS), data=st.data())
    def act(self, action, data):
        self.workload.act(action, lambda items: items[data.draw(st.integers(0, len(items) - 1))])

    @invariant()
    def every_figure_is_the_sum_of_the_holds(self):
        self.workload.check_figures()

    def teardown(self):
        with self.stack:
            self.workload.check_everything()


def test_any_history_agrees_with_the_model(lend, budgetstore_db):
    run_state_machine_as_test(
        lambda: StoreAndModel(lend(budgetstore_db)),
        settings=settings(
            max_examples=EXAMPLES,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            phases=[Phase.generate],  # shrinking against a real database takes many minutes
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_long_histories_agree_with_the_model(lend, budgetstore_db):
    """Hypothesis favours short, plain runs. These reach late figures in windows long past."""
    for seed in range(max(1, EXAMPLES // 5)):
        with lend(budgetstore_db) as url, closing(Workload(url)) as workload:
            for part in range(10):
                workload.run(f"{seed}.{part}", 25)
                workload.check_everything()
