"""Adding up a budget's past calls, stored or pruned, for a window or a period that is new."""
