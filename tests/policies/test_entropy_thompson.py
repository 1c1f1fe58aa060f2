import jax
import jax.numpy as jnp
import numpy as np
import plain
import pytest
from problems import NEAR_UNIFORM_32
from scipy import special, stats

import imab_jax as imab
from imab_jax.information.posterior import EntropyPosterior


def plain_pulls(pmfs, policy, horizon, runs):
    rng, every_run = np.random.default_rng(0), np.arange(runs)
    counts = [np.zeros((runs, len(pmf))) for pmf in pmfs]
    for _ in range(horizon):
        scores = []
        for table in counts:
            gammas, n = rng.gamma(table + policy.prior), table.sum(axis=1)
            entropy = special.entr(gammas / gammas.sum(axis=1, keepdims=True)).sum(axis=1)
            bias = np.log1p((table.shape[1] - 1) / np.maximum(n, 1))
            scores.append(np.where(n > 0, entropy + policy.bias * bias, 100 + rng.random(runs)))
        chosen = np.argmax(scores, axis=0)
        for arm, pmf in enumerate(pmfs):
            counts[arm][every_run, rng.choice(len(pmf), runs, p=pmf)] += chosen == arm
    return np.column_stack([table.sum(axis=1) for table in counts])


@pytest.mark.parametrize("policy", [imab.EntropyThompson(), imab.EntropyThompson(prior=0.1, bias=0)], ids=str)
@pytest.mark.long
def test_it_agrees_with_a_plain_float64_loop(policy):
    pmfs = [[0.5, 0.5], [0.8, 0.1, 0.1, 0.0], [0.6, 0.3, 0.1], [1.0]]
    ours = imab.simulate(imab.Sources(pmfs), policy, horizon=200, runs=4000)["pulls"].values[0, 0]
    assert plain.standard_errors_apart(ours, plain_pulls(pmfs, policy, 200, 4000)) < 4


@pytest.mark.parametrize(
    ("sizes", "prior"),
    [([64, 70, 64], 1), ([64, 70, 64], 0.05), ([64, 50, 40], 1)],
    ids=["summarised", "too small a prior", "too few symbols"],
)
@pytest.mark.long
def test_it_agrees_with_that_loop_on_large_alphabets(sizes, prior):
    rng, policy = np.random.default_rng(1), imab.EntropyThompson(prior, bias=0)
    pmfs = [rng.dirichlet(np.full(size, 0.3)) for size in sizes]
    ours = imab.simulate(imab.Sources(pmfs), policy, horizon=150, runs=1000)["pulls"].values[0, 0]
    assert plain.standard_errors_apart(ours, plain_pulls(pmfs, policy, 150, 1000)) < 4


@pytest.mark.parametrize(("symbols", "prior"), [(64, 1), (64, 5), (256, 0.25)])
@pytest.mark.parametrize(("evenness", "pulls"), [(1, 1), (1, 300), (0.02, 30), (1e-4, 10_000), (1e3, 3000), (1, 1e8)])
def test_the_summary_of_a_posterior_is_within_its_stated_distance(symbols, prior, evenness, pulls):
    rng = np.random.default_rng(0)
    shapes = rng.multinomial(pulls, rng.dirichlet(np.full(symbols, evenness))) + float(prior)
    exact = special.entr(rng.dirichlet(shapes, 8_000_000 // symbols)).sum(axis=1)
    summary, levels = jax.jit(EntropyPosterior.of)(np.float32(shapes), True), np.linspace(0.005, 0.995, 100)
    below = np.searchsorted(np.sort(exact), summary.at(jnp.float32(stats.norm.ppf(levels)))) / len(exact)
    assert np.abs(below - levels).max() < 0.005 + 1.5 / len(exact) ** 0.5  # The second term is the sample's own error.
    assert summary.skewness == pytest.approx(stats.skew(exact), abs=4 * (6 / len(exact)) ** 0.5)


@pytest.mark.long
def test_the_best_of_near_uniform_arms_is_not_starved():
    pulls = imab.simulate(NEAR_UNIFORM_32, imab.EntropyThompson(), horizon=10_000, runs=128)["pulls"]
    assert (pulls.argmax("arm") != NEAR_UNIFORM_32.entropies.argmax()).mean() <= 0.01
