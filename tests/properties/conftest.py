from collections import Counter

import pytest

from tests.model.conftest import lend  # noqa: F401
from tests.properties.player import Player
from tests.support.seeds import seeds
from tests.support.variants import slow


@pytest.fixture
def seen():
    return Counter()


@pytest.fixture
def play(lend, budgetstore_db, seen):  # noqa: F811
    """Plays a history on a database of its own, and gives the answer to each step."""

    def play(history):
        with lend(budgetstore_db) as url:
            return Player(url, seen).play(history)

    return play


@pytest.fixture(params=["one seed", slow("every seed")])
def hunt(request, play, seen):
    """Checks a rule on the history of each seed, and reports the first failure, shrunk.

    `check(history, play)` raises if the rule is broken. Between them, the `usually` seeds have to
    make each of `must_see` happen. The quick run plays one more seed, on its own.
    """

    def hunt(write, check, *, usually, must_see):
        def failure(history):
            try:
                check(history, play)
            except Exception as error:
                return error
            return None

        chosen = [usually] if request.param == "one seed" else seeds(usually)
        for seed in chosen:
            if error := failure(history := write(seed)):
                history, error = shrunk(history, error, failure)
                steps = "\n".join(map(repr, history))
                raise AssertionError(
                    f"BUDGETSTORE_TEST_SEEDS={seed}:{seed + 1}\n{steps}"
                ) from error
        assert any(seen[what] for what in must_see)
        if len(chosen) >= usually:
            assert [what for what in must_see if seen[what] < 3] == []

    return hunt


def shrunk(history, error, failure):
    """Drop runs of steps, single steps and then single limits, wherever the failure remains."""

    def attempt(smaller):
        nonlocal history, error
        if type(found := failure(smaller)) is type(error):
            history, error = smaller, found

    for size in (8, 3, 1, 1):
        for end in range(len(history), 0, -size):
            attempt(history[: max(end - size, 0)] + history[end:])
    for index, step in enumerate(history):
        for term in step.options.get("terms", ()):
            if rest := [other for other in history[index].options["terms"] if other != term]:
                simpler = step._replace(options={"terms": rest})
                attempt([*history[:index], simpler, *history[index + 1 :]])
    return history, error
