"""Which seeds a property test tries."""

import os


def seeds(usually):
    first, _, last = os.environ.get("BUDGETSTORE_TEST_SEEDS", f"0:{usually}").partition(":")
    return range(int(first), int(last))
