import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from imab_jax.numerics.elementary import digamma_positive, log1p_positive, log_positive
from imab_jax.numerics.random import ManyWords, Streams, philox, tie_word, words
from imab_jax.numerics.tally import Sum, Tally


@pytest.mark.parametrize(
    ("key", "counter", "first_word"),
    [
        (0, (0, 0), 0xFF1DAE59),
        (2**32 - 1, (2**32 - 1,) * 2, 0x2C3F628B),
        (0x13198A2E, (0x243F6A88, 0x85A308D3), 0xDD7CE038),
    ],
)
def test_philox_gives_random123s_known_answers(key, counter, first_word):
    assert int(philox(*np.uint32([*counter, key]))) == first_word


def independence(first, second):
    """The p-value of two arrays of words, by their top four bits."""
    return stats.chisquare(np.bincount(np.asarray(first >> 28) * 16 + np.asarray(second >> 28), minlength=256)).pvalue


@pytest.mark.parametrize("over", ["rounds", "runs"])
def test_tie_words_are_independent_of_draws_and_of_their_neighbours(over):
    def both(run, counter):
        key = Streams.from_seed(3).of_run(run).at(counter).key(2)
        return tie_word(key), words(key)

    one, many = np.full(200_000, 5), np.arange(200_000)
    ties, draws = jax.jit(jax.vmap(both))(*((one, many) if over == "rounds" else (many, one)))
    assert independence(ties, draws) > 1e-4
    assert independence(ties[::2], ties[1::2]) > 1e-4
    assert independence(ties, jax.vmap(both)(*((one + 1, many) if over == "rounds" else (many, one + 1)))[0]) > 1e-4


@pytest.mark.parametrize("apart", [1, 2, 3, 48, 3 * 2**25 + 2])
def test_many_words_are_independent_across_slots_and_keys(apart):
    keys = jax.vmap(Streams.from_seed(3).at)(np.arange(200_000))
    slots = np.uint32([6, 6 + apart, 6 + 2 * apart])
    first, second, third = jax.vmap(lambda streams: ManyWords.of(streams.key(2))(slots), out_axes=1)(keys)
    pairs = [(first, second), (first << 28, second << 28), (first - second, second - third), (first[::2], first[1::2])]
    assert min(independence(*pair) for pair in pairs) > 1e-4


def test_no_two_streams_come_near_each_other():
    keys = np.asarray(jax.random.key_data(jax.vmap(Streams(jnp.uint32(0), jnp.uint32(0)).key)(np.arange(1, 10_010))))
    assert np.abs(keys.view(np.int32).astype(int)).max(axis=1).min() > 25e6


def test_log_positive_is_right_to_rounding():
    x = np.concatenate([np.geomspace(1e-37, 1e38, 20_000), np.linspace(0.5, 2, 20_001)]).astype(np.float32)
    np.testing.assert_allclose(jax.jit(log_positive)(x), np.log(x.astype(float)), rtol=3e-7)


def test_log1p_positive_is_right_to_rounding():
    x = np.float32([*np.geomspace(1e-30, 1e30, 20_000), *-np.geomspace(1e-30, 1 - 1e-7, 20_000), 0])
    np.testing.assert_allclose(jax.jit(log1p_positive)(x), np.log1p(x.astype(float)), rtol=4e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_digamma_positive_is_right_to_rounding(dtype):
    x, error = np.geomspace(0.01, 1e15, 20_000).astype(dtype), 8 * np.finfo(dtype).eps
    with jax.enable_x64(True):
        np.testing.assert_allclose(digamma_positive(x), special.digamma(x.astype(float)), rtol=error, atol=error)


def test_a_tally_adds_exactly_across_its_words():
    terms = np.random.default_rng(0).integers(-(2**31), 2**31, (500, 8), dtype=np.int32)
    tally, _ = jax.lax.scan(lambda tally, term: (tally.plus(term), None), Tally.near(jnp.zeros(8)), terms)
    exact = np.asarray(tally.high, np.int64) * 2**32 + np.asarray(tally.low)
    np.testing.assert_array_equal(exact, terms.sum(axis=0, dtype=np.int64))


@pytest.mark.parametrize("start", [2**25, 6e8])
def test_a_sum_keeps_absorbing_small_terms(start):
    """6e8 is where terms of 0.3 stand after 2e9 rounds."""
    high, low = jax.lax.fori_loop(0, 10**6, lambda _, total: total.plus(0.3), Sum.zeros().plus(start))
    assert float(high) + float(low) - start == pytest.approx(3e5, rel=1e-6 if start < 1e8 else 3e-6)
