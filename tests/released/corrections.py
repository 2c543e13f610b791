"""The figures that release 0.2.0 read wrongly, and the right ones.

A key is the path to a figure in `0.2.0/*.reads.json`, such as
`("snapshots", "rolled", "resources", "cost", "remaining")`. None means that it is absent.
When a read differs, the test's failure shows it in this form.
"""

CORRECTIONS = {}
