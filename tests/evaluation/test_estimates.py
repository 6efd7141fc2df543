import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction import InputError
from plato_fiction.evaluation import Measure


def test_the_interval_covers_the_truth_about_95_times_in_100():
    rng = np.random.default_rng(0)
    estimates = [Measure.of(range(100), rng.random(100) < 0.4).estimate() for _ in range(400)]
    assert 0.91 < np.mean([each.low <= 0.4 <= each.high for each in estimates]) < 0.98


@pytest.mark.parametrize(("contexts", "rate"), [(5, 0.2), (20, 0.05), (60, 0.02), (100, 0.99)])
def test_the_interval_of_a_rare_event_covers_the_truth_too(contexts, rate):
    rng = np.random.default_rng(0)
    draws = [Measure.of(range(contexts), rng.random(contexts) < rate, bounds=(0, 1)).estimate() for _ in range(300)]
    assert np.mean([each.low <= rate <= each.high for each in draws]) > 0.95


@pytest.mark.parametrize(("contexts", "clear"), [(1, False), (5, False), (6, True)])
def test_winning_every_context_is_clear_only_when_a_coin_would_not_do_it(contexts, clear):
    always, never = (Measure.of(range(contexts), [value] * contexts, bounds=(0, 1)) for value in (1, 0))
    assert (always.minus(never).sign, never.minus(always).sign) == (clear, -clear)


def test_more_replies_to_the_same_contexts_are_not_more_evidence():
    values = np.random.default_rng(0).random(30)
    once, often = Measure.of(range(30), values).estimate(), Measure.of([*range(30)] * 5, [*values] * 5).estimate()
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_pairing_finds_a_gain_that_overlapping_intervals_hide():
    values = np.random.default_rng(0).random(50)
    before, after = Measure.of(range(50), values), Measure.of(range(49, -1, -1), values[::-1] + 0.01)
    assert after.estimate().low < before.estimate().high
    assert after.minus(before).sign == 1
    assert after.minus(before).value == pytest.approx(0.01)


def test_different_contexts_cannot_be_paired():
    with pytest.raises(InputError, match="same contexts"):
        Measure.of("ab", [0, 1]).minus(Measure.of("ac", [0, 1]))


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(0, 100), st.integers(1, 9)), min_size=1))
def test_the_value_is_the_weighted_mean_and_the_interval_stays_within_the_data(rows):
    contexts, values, weights = zip(*rows, strict=True)
    estimate = Measure.of(contexts, values, weights).estimate()
    assert estimate.value == pytest.approx(np.average(values, weights=weights))
    assert min(values) - 1e-9 <= estimate.low <= estimate.high <= max(values) + 1e-9
