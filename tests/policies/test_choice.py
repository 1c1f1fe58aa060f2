import jax
import numpy as np
import pytest
from scipy import stats

import imab_jax as imab
from imab_jax.core.checked import NO_ARM
from imab_jax.policies.choice import _draw_best, best_arm_unchecked


@pytest.mark.parametrize("arms", [1, 2, 3, 4, 7, 16, 17, 32, 33, 100, 333])
def test_evenly_spread_words_choose_evenly_among_exactly_the_best_arms(arms):
    rng, choose, runs = np.random.default_rng(arms), jax.jit(jax.vmap(_draw_best, (None, 0))), 4000
    words = ((np.arange(runs) + 0.5) * 2**32 / runs).astype(np.uint32)
    for share in (0, 0.1, 0.5, 1):
        scores = np.where(rng.random(arms) < share, 2, rng.random(arms)).astype(np.float32)
        best = scores == scores.max()
        times = np.bincount(choose(scores, words)[0], minlength=arms)
        assert not times[~best].any()
        assert np.abs(times[best] - runs / best.sum()).max() <= 1


def choose(scores, pulls, runs=1):
    keys = jax.random.split(jax.random.key(0), runs)
    return np.asarray(jax.jit(jax.vmap(imab.best_arm, (None, 0, None)))(np.float32(scores), keys, np.int32(pulls)))


@pytest.mark.parametrize(("arms", "tied"), [(3, [0, 1]), (3, [0, 1, 2]), (9, [1, 2, 8]), (100, range(3, 100, 2))])
def test_ties_are_drawn_evenly(arms, tied):
    arm = choose(np.isin(np.arange(arms), tied), np.ones(arms), runs=100_000)
    assert set(arm) == set(tied)
    assert stats.chisquare(np.bincount(arm)[list(tied)]).pvalue > 1e-4


@pytest.mark.parametrize("arms", [1, 2, 4, 5, 32, 33, 2048, 2049])
def test_the_winning_ticket_names_its_arm(arms):
    assert set(choose(np.arange(arms), np.ones(arms), runs=200)) == {arms - 1}


def test_infinite_scores_go_to_the_least_pulled_and_nan_is_reported():
    assert choose([np.inf, 1e20, np.inf, np.inf], [2**25 + 1, 0, 2**25, 2**25 + 2]) == 2
    assert choose([-np.inf, -3], [0, 5]) == 1
    assert choose([1, np.nan, np.inf], [1, 1, 1]) == NO_ARM
    assert choose([-np.nan, 1], [1, 1]) == NO_ARM


@pytest.mark.parametrize("arms", [3, 10, 37])
def test_even_an_unchecked_choice_is_an_arm_that_exists_when_no_score_equals_the_maximum(arms):
    scores = np.where(np.random.default_rng(0).random((2000, arms)) < 0.6, np.nan, 1).astype(np.float32)
    scores[0] = np.nan
    chosen = jax.vmap(best_arm_unchecked)(scores, jax.random.split(jax.random.key(0), 2000))
    assert set(np.asarray(chosen).tolist()) <= set(range(arms))
