"""A command survives being copied or sent to another process, and stays immutable."""

import pickle
from copy import deepcopy

import pytest

from budgetstore import Consume, InvalidInputError, SetLimits
from tests.contract.helpers import used


@pytest.mark.parametrize("copied", [deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_of_a_command_on_a_child_still_reaches_its_ancestors(store, org, copied):
    org.child("ann")
    commands = [SetLimits("org/ann", {"cost": 5}), Consume("org/ann", {"cost": 4})]
    copies = [*map(copied, commands)]
    assert copies == commands
    assert [*map(bool, store.apply([*copies, copies[1]]))] == [True, True, False]
    assert used(org) == (4, 0)
    with pytest.raises(AttributeError):
        copies[1].amounts = {}


def test_a_command_with_a_bad_argument_keeps_its_class_and_is_immutable():
    command = Consume("org", {"cost": -1})
    assert type(command) is Consume and isinstance(command.error, InvalidInputError)
    with pytest.raises(AttributeError):
        command.error = None
