"""What is learned from the errors with which servers reject a change to a request."""

import pytest

from budgetstore.llm.servers import ANY_CHANGE

CAP = {"max_tokens"}


@pytest.mark.parametrize(
    ("error", "lowered_to"),
    [
        ("max_tokens is too large: 90000. It supports at most 16384 completion tokens", 16_384),
        ("the valid range of max_tokens is [1, 8192]", 8_192),
        ("`max_tokens` must be at most 32,768", 32_768),
        ("a maxOutputTokens value of 90000 is outside 1 (inclusive) to 8193 (exclusive)", 8_193),
        ("maximum context length is 4096 tokens, but you requested 90012", 4_096),
        ("max_tokens is too high", 65_536),
    ],
)
def test_a_cap_that_is_too_high_is_lowered(error, lowered_to):
    assert ANY_CHANGE.after(error, CAP, 90_000).highest_cap == lowered_to


def test_a_stated_maximum_that_is_rejected_too_is_rounded_down():
    error = "maxOutputTokens must be from 1 (inclusive) to 8193 (exclusive)"
    assert ANY_CHANGE.after(error, CAP, 8_193).highest_cap == 8_192


@pytest.mark.parametrize(
    "error", ["Unsupported parameter: max_tokens", 'unknown field "max_tokens"']
)
def test_a_cap_that_the_server_does_not_know_is_left_out(error):
    assert not ANY_CHANGE.after(error, CAP, 90_000).takes_cap


@pytest.mark.parametrize(
    ("error", "last_takes_cap"),
    [("max_tokens: invalid", False), ("the prompt is over the maximum context length", True)],
)
def test_lowering_ends(error, last_takes_cap):
    tolerance, cap, tries = ANY_CHANGE, 2**20, 0
    while tolerance.takes_cap and (next_one := tolerance.after(error, CAP, cap)):
        tolerance, cap, tries = next_one, next_one.highest_cap, tries + 1
        assert tries <= 5
    assert tolerance.takes_cap is last_takes_cap


def test_an_error_about_the_users_own_cap_teaches_nothing():
    assert ANY_CHANGE.after("max_tokens is too large", {"stream_options"}, 90_000) is None
