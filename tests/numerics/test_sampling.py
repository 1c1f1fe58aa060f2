import jax
import jax.numpy as jnp
import numpy as np
import plain
import pytest
from scipy import stats

from imab_jax.numerics import sampling

DRAWS = 400_000


def keys(draws=DRAWS):
    return jax.random.split(jax.random.key(1), draws)


def fit(samples, law):
    """The chi-squared p-value over bins at the law's quantiles, with narrow ones in the tails."""
    edges = np.unique(law.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4]))
    edges = edges[law.sf(edges) > 5e-5]
    seen = np.bincount(np.searchsorted(edges, samples), minlength=len(edges) + 1)
    return stats.chisquare(seen, len(samples) * np.diff([0, *law.cdf(edges), 1])).pvalue


@pytest.mark.parametrize(
    ("draw", "shape"),
    [
        *((sampling.gamma, shape) for shape in (1, 2.5, 40, 1e4, 1e8)),
        (sampling.small_gamma, 0.5),
        (sampling.small_gamma, 7),
    ],
)
@pytest.mark.long
def test_gamma_draws_fit_their_law_in_float32(draw, shape):
    samples = jax.jit(jax.vmap(draw, (0, None)))(keys(DRAWS // 40), jnp.full((4, 10), shape, jnp.float32)).ravel()
    assert fit(np.asarray(samples, float), stats.gamma(shape)) > 1e-4


def test_a_normal_draw_is_the_quantile_of_its_word():
    words = np.unique(np.geomspace(1, 2**32 - 1, 20_000).astype(np.uint32))
    exact = stats.norm.isf((words // 2 + 0.5) / 2**32) * np.where(words % 2, -1, 1)
    np.testing.assert_allclose(jax.jit(sampling.normal)(words), exact, rtol=2e-6, atol=2e-7)


@pytest.mark.long
def test_beta_draws_fit_their_laws_and_are_independent():
    firsts, seconds = np.float32([[1, 1, 2, 30, 5, 1e6], [1, 40, 3, 1, 1e5, 3e6]])
    samples = np.asarray(jax.jit(jax.vmap(sampling.beta, (0, None, None)))(keys(), firsts, seconds), float)
    assert (
        min(fit(x, stats.beta(float(a), float(b))) for x, a, b in zip(samples.T, firsts, seconds, strict=True)) > 1e-4
    )
    assert np.abs(np.corrcoef(samples.T) - np.eye(6)).max() < 4 / DRAWS**0.5


def test_each_draw_of_a_long_row_has_its_own_shape():
    shapes = np.tile(np.float32([1, 2.5, 40]), (2, 35))
    samples = np.asarray(jax.jit(jax.vmap(sampling.gamma, (0, None)))(keys(DRAWS // 200), shapes), float)
    assert min(fit(samples[:, shapes == shape].ravel(), stats.gamma(shape)) for shape in (1, 2.5, 40)) > 1e-4


@pytest.mark.parametrize(
    ("trials", "p"),
    [(1, 0.3), (19, 0.5), (20, 0.5), (100, 0.11), (5000, 0.3), (1e9, 0.5), (1e13, 0.15), (1e13, 3e-13), (1e12, 2e-11)],
)
@pytest.mark.long
def test_binomial_draws_fit_their_law(trials, p):
    with jax.enable_x64(True):
        samples = jax.jit(jax.vmap(sampling.binomial, (0, None, None)))(keys(), float(trials), p)
    assert fit(np.asarray(samples), stats.binom(int(trials), p)) > 1e-4


def test_multinomial_draws_fit_their_law():
    masses = np.array([0, 0.6, 0, 0.1, 0.3, 0])
    with jax.enable_x64(True):
        counts = jax.jit(jax.vmap(sampling.multinomial, (0, None, None)))(keys(50_000), 30.0, masses)
    rows = [(0, a, 0, b, 30 - a - b, 0) for a in range(31) for b in range(31 - a)]
    law = dict(zip(rows, stats.multinomial(30, masses).pmf(rows), strict=True))
    assert plain.fit(np.asarray(counts, int), law) > 1e-4
