"""What users pass and get: grants, limits, records and ids, with the checks on them."""
