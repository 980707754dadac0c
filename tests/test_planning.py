"""Cutting an epoch into batches, and sharing them among ranks."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphormer import InputError
from graphormer.data.planning import Limits, plan_batches, share_out

TOKENS = st.lists(st.integers(2, 30)).map(lambda counts: np.array(counts, int))
LIMITS = st.builds(
    Limits, st.none() | st.integers(1, 9), st.none() | st.integers(30, 99), st.integers(500, 5000)
)


def fits(batch, limits):
    return (
        len(batch) <= (limits.graphs or np.inf)
        and sum(batch) <= (limits.tokens or np.inf)
        and (len(batch) == 1 or sum(count**2 for count in batch) <= limits.pairs)
    )


@given(TOKENS, LIMITS)
def test_batches_cover_every_graph_and_are_as_full_as_the_limits_allow(tokens, limits):
    batches = [tokens[run].tolist() for run in plan_batches(tokens, limits)]
    assert [count for batch in batches for count in batch] == tokens.tolist()
    assert all(batch and fits(batch, limits) for batch in batches)
    assert not any(fits(batch + following[:1], limits) for batch, following in pairwise(batches))


def test_a_graph_over_max_tokens_is_refused_and_not_dropped():
    with pytest.raises(InputError, match="at least 41"):
        plan_batches(np.array([5, 41, 7]), Limits(tokens=40))


def test_the_largest_graphs_go_three_to_a_batch_whatever_its_size():
    runs = plan_batches(np.full(7, 1025), Limits(graphs=1024))
    assert [run.stop - run.start for run in runs] == [3, 3, 1]


def planned(tokens, limits):
    return [np.arange(len(tokens))[run] for run in plan_batches(tokens, limits)]


@given(TOKENS, LIMITS, st.integers(2, 5))
def test_sharing_keeps_each_updates_graphs_and_the_limits(tokens, limits, ranks):
    before = planned(tokens, limits)
    after = [*share_out(before, tokens, limits, ranks)]
    assert len(after) == ranks * -(-len(before) // ranks)
    assert all(fits(tokens[batch], limits) for batch in after)
    for start in range(0, len(after), ranks):
        was, now = (np.concatenate(each[start : start + ranks]) for each in (before, after))
        assert sorted(now) == sorted(was)


def test_ranks_get_batches_of_about_equal_cost():
    tokens = np.random.default_rng(0).lognormal(3.2, 0.35, 8 * 32 * 50).astype(int)
    before = planned(tokens, limits := Limits(graphs=32))

    def slowest_over_mean(batches):
        pairs = np.reshape([(tokens[batch] ** 2).sum() for batch in batches], (-1, 8))
        return (pairs.max(1) / pairs.mean(1)).mean()

    assert slowest_over_mean([*share_out(before, tokens, limits, 8)]) < 1.1
    assert slowest_over_mean(before) > 1.15
