"""Rules that need no model: each compares what two variants of one seeded history answer.

For a longer hunt: BUDGETSTORE_TEST_SEEDS=0:500 pytest tests/properties --timeout=0
"""
