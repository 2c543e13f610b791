"""The figures that release 0.2.0 read wrongly, and the right ones.

A key is the path to a figure in `0.2.0/*.reads.json`, such as
`("snapshots", "rolled", "resources", "cost", "remaining")`. None means that it is absent.
When a read differs, the test's failure shows it in this form.
"""

APRIL = "2025-04-01T00:00:00+00:00"


def _cost(budget, *path):
    return "snapshots", budget, "resources", "cost", *path


CORRECTIONS = {}

# A hold that lapsed lots will pay for was counted against today's lots as well.
for budget, left in {"claimed-credit": 499, "claimed-idle": 100, "claimed-period": 99}.items():
    CORRECTIONS[_cost(budget, "balance", "available")] = left
    for window in ((), ("windows", 0)):
        CORRECTIONS[_cost(budget, *window, "reserved")] = 0
        CORRECTIONS[_cost(budget, *window, "remaining")] = left

# An allowance's window had no start, and its lot began whenever the allowance was set.
for budget in [
    "claimed-idle",
    "claimed-period",
    "downgraded",
    "leaving",
    "member",
    "overridden",
    "rolled",
    "several",
    "upgraded",
]:
    CORRECTIONS[_cost(budget, "windows", 0, "starts_at")] = APRIL
CORRECTIONS[_cost("leaving", "balance", "lots", 0, "starts")] = APRIL
CORRECTIONS[_cost("several", "balance", "lots", 3, "starts")] = None

# An allowance had no history. These are the limit and the use of each period, newest first.
HISTORIES = {
    "downgraded": [(100, 30)],
    "member": [(1_000, 850)],
    "overridden": [(3_000, 2_900)],
    "removed": [(100, 110)],
    "rolled": [(130, 110), (100, 70)],
    "several": [(100, 20), (5, 5)],
}

# The events of top-ups and frees did not show their request ids.
REQUEST_IDS = {"boost", "prepaid", "carried", "kept", "charged-back", "delete-all", "delete-some"}
