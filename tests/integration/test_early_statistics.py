"""Statistics that SQLite gathered while its tables were tiny must not make a call scan them."""

import sqlite3

from sqlalchemy import create_engine

from budgetstore import BudgetStore, CreateBudget


def test_a_first_call_does_no_more_work_as_budgets_are_added_after_an_analyze(tmp_path):
    path, steps = tmp_path / "budget.db", []

    def connect():
        connection = sqlite3.connect(path, check_same_thread=False)
        connection.set_progress_handler(lambda: steps.append(1), 10)
        return connection

    def steps_of_a_first_call():
        with BudgetStore(engine) as fresh:
            fresh.check()
            steps.clear()
            fresh.budget("org").consume({"cost": 1})
        return len(steps)

    engine = create_engine(f"sqlite:///{path}", creator=connect)
    with BudgetStore(f"sqlite:///{path}") as store:
        store.migrate()
        store.create_budget("org", limits={"cost": 100}).consume({"cost": 1})
        with store.engine.begin() as connection:
            connection.exec_driver_sql("ANALYZE")
        with_one = steps_of_a_first_call()
        store.apply([CreateBudget(f"org/{number}") for number in range(500)])
    assert steps_of_a_first_call() < 1.5 * with_one
    engine.dispose()
