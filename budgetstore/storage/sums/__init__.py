"""Adding up many rows for a rule: past calls for a new window, or a parent's children's usage."""
