"""Says where two variants of a history first answered differently."""

from itertools import zip_longest


def differences(one, other, path=""):
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for key in one:
            yield from differences(one[key], other[key], f"{path}.{key}")
    elif isinstance(one, list | tuple) and isinstance(other, list | tuple):
        for index, pair in enumerate(zip_longest(one, other, fillvalue="nothing")):
            yield from differences(*pair, f"{path}[{index}]")
    elif one != other:
        yield f"{path}: {one} != {other}"


def assert_same(steps, **variants):
    """Each of the two variants, by name, is a list with an answer for each step."""
    for step, one, other in zip(steps, *variants.values(), strict=True):
        if one != other:
            heading = f"{' != '.join(variants)} at {step}"
            raise AssertionError("\n".join([heading, *differences(one, other)]))
