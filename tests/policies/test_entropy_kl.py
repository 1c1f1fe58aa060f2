"""The indexes that the float32 loop really uses, against a float64 solve that shares no code with it."""

import jax
import numpy as np
import plain
import pytest
from loops import counts_and_scores
from problems import NEAR_UNIFORM_32, ZIPF_64, coins, dirichlet
from scipy.special import entr

import imab_jax as imab

REFERENCE_BALLS = [
    ([0.85, 0.15], 0.01, 0.507240600264728),
    ([0.85, 0.15], 0.5, 0.6931471805599453),
    ([0.7, 0.2, 0.1, 0], 0.05, 1.0366384224096064),
    ([1, 0, 0], 0.1, 0.3802838411541145),
    ([0.5, 0.3, 0.15, 0.05], 0.0001, 1.150558616493869),
]
AWKWARD = [[1.0], [1, 0], [0.5, 0.5], [0.5, 0.5, 0], [0.25] * 4, [1 - 1e-6, 1e-6, 0], [0.6, 0.3, 0.099, 0.001, 0, 0]]

exact_ball, exact_k_inf = (jax.jit(jax.vmap(jax.vmap(solver))) for solver in (imab.largest_entropy, imab.k_inf))


@pytest.mark.parametrize(("pmf", "radius", "expected"), REFERENCE_BALLS)
def test_the_largest_entropy_in_a_ball_matches_the_reference(pmf, radius, expected):
    assert imab.largest_entropy(pmf, radius) == pytest.approx(expected, rel=1e-10)
    assert plain.largest_entropy(pmf, radius) == pytest.approx(expected, rel=1e-9)


@pytest.mark.long
def test_the_two_solvers_undo_each_other_on_sparse_laws():
    """Newton's method alone goes round in circles on some of these."""
    rng = np.random.default_rng(0)
    laws = rng.multinomial(rng.integers(2, 300, 20_000), rng.dirichlet(np.full(40, 0.03), 20_000))
    laws = laws / laws.sum(axis=1, keepdims=True)
    radii = (np.log(40) - entr(laws).sum(axis=1)) * 10 ** rng.uniform(-6, -0.01, len(laws))
    with jax.enable_x64(True):
        entropies = jax.vmap(imab.largest_entropy)(laws, radii)
        np.testing.assert_allclose(jax.vmap(imab.k_inf)(laws, entropies), radii, rtol=1e-7)
    np.testing.assert_allclose(entropies[:20], list(map(plain.largest_entropy, laws[:20].tolist(), radii)), rtol=1e-8)


def klucb_errors(table, scores, t):
    """Each arm's error as a share of what is allowed: 1% of its bonus, or 1e-6 nats."""
    for counts, score in zip(table, scores, strict=True):
        exact = plain.klucb_index(counts, t)
        yield abs(score - exact) / max(0.01 * (exact - plain.entropy(counts)), 1e-6)


def imed_errors(table, scores, t):
    """Likewise for K_inf."""
    for counts, score in zip(table, scores, strict=True):
        target, n = plain.imed_target(counts, table), sum(counts)
        if abs(target - np.log(len(counts))) < 1e-6:
            continue  # K_inf jumps to infinity at log k, and rounding decides the side.
        exact = plain.k_inf(counts, target)
        used = (-score - np.log(n)) / n
        yield 0 if used == exact else abs(used - exact) / max(0.01 * exact, 1e-6)


def worst_error(policy, sources, rounds, start=None):
    counts, scores = counts_and_scores(sources, policy, max(rounds) + 1, start)
    assert not np.isnan(scores).any()
    measure = klucb_errors if isinstance(policy, imab.EntropyKLUCB) else imed_errors
    errors = []
    for i in rounds:
        table = [row[:size] for row, size in zip(counts[i].tolist(), sources.alphabet_sizes, strict=True)]
        errors += measure(table, scores[i].astype(float), sum(map(sum, table)) + 1)
    return np.max(errors)


BOTH = pytest.mark.parametrize("policy", [imab.EntropyKLUCB(), imab.EntropyIMED()], ids=str)


@BOTH
@pytest.mark.parametrize(
    "sources",
    [
        pytest.param(coins(0.025, 1e-4), id="rare"),
        pytest.param(coins(0.5, 0.48), id="half"),
        pytest.param(imab.Sources(AWKWARD), id="awkward"),
        pytest.param(imab.Sources([np.pad(p, (0, 30)) for p in ([0.4, 0.6], [0.45, 0.55], [0.3, 0.7])]), id="even"),
        pytest.param(dirichlet(32, [0.05] * 3), id="sparse"),
        pytest.param(NEAR_UNIFORM_32, id="near-uniform"),
        pytest.param(ZIPF_64, id="zipf"),
    ],
)
@pytest.mark.long
def test_indexes_stay_accurate_through_a_run(policy, sources):
    rounds = np.unique(np.geomspace(sources.arms, 50_000, 150).astype(int))
    assert worst_error(policy, sources, rounds) < 1


def random_laws(rng, symbols):
    """Three of one kind: sparse to nearly even, even over a part, or with one or two dominant symbols."""
    laws = rng.dirichlet(np.full(symbols, 10 ** rng.uniform(-1.3, 2.5)), 3)
    match rng.integers(4):
        case 0:
            laws[:, max(symbols // 3, 2) :] = 0
        case 1:
            laws[:, : rng.integers(1, 3)] = 10 ** rng.uniform(0.5, 3)
    return laws / laws.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("policy", [imab.EntropyKLUCB(), imab.EntropyKLUCB(bias=0), imab.EntropyIMED()], ids=str)
@pytest.mark.parametrize("symbols", [4, 16, 300])
@pytest.mark.long
def test_tangents_wear_out_in_time_on_random_laws(policy, symbols):
    rng, rounds = np.random.default_rng(symbols), np.unique(np.geomspace(3, 8000, 120).astype(int))
    for _ in range(8):
        counts, scores = (x[rounds] for x in counts_and_scores(imab.Sources(random_laws(rng, symbols)), policy, 8001))
        pulls = counts.sum(axis=2)
        pmfs, allowance = counts / pulls[..., None], policy.bias * np.log1p((symbols - 1) / pulls)
        entropies = entr(pmfs).sum(axis=2)
        with jax.enable_x64(True):  # The tests above hold these solvers to the plain one, which is slow.
            if isinstance(policy, imab.EntropyKLUCB):
                used, radii = scores - entropies, np.log((rounds[:, None] + 1) / pulls) / pulls
                exact = np.asarray(exact_ball(pmfs, radii)) - entropies + allowance
            else:
                used = (-scores - np.log(pulls)) / pulls
                exact = np.asarray(exact_k_inf(pmfs, entropies.max(axis=1, keepdims=True) - allowance))
        assert (np.abs(used - exact) < np.maximum(0.01 * exact, 1e-6)).all()


@BOTH
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.long
def test_indexes_are_accurate_from_1_to_2e9_pulls(policy, seed):
    rng = np.random.default_rng(seed)
    sources = imab.Sources([*AWKWARD, *dirichlet(6, [0.2, 1, 1e4], seed).pmfs])
    for leader in range(sources.arms):
        pulls = np.exp(rng.uniform(0, rng.uniform(0, np.log(1e7)), sources.arms)).astype(int)
        pulls[leader] = 2e9 if seed == 0 else np.exp(rng.uniform(0, np.log(2e9)))
        counts = np.array([rng.multinomial(n, pmf) for n, pmf in zip(pulls, sources.pmfs, strict=True)])
        assert worst_error(policy, sources, [0, 1, 10, 100], counts) < 1


@pytest.mark.long
def test_the_log_t_option_widens_the_ball():
    counts, scores = counts_and_scores(coins(0.2, 0.1), imab.EntropyKLUCB(bias=0, exploration="log(t)"), 2000)
    exact = [plain.largest_entropy(row, np.log(2000) / sum(row)) for row in counts[-1].tolist()]
    np.testing.assert_allclose(scores[-1], exact, atol=1e-3)


@pytest.mark.parametrize("policy", [imab.EntropyKLUCB(), imab.EntropyIMED(), imab.EntropyThompson()], ids=str)
@pytest.mark.long
def test_identical_and_lone_arms(policy):
    pulls = imab.simulate(imab.Sources([[0.7, 0.3]] * 2), policy, horizon=100, runs=2000)["pulls"].values[0, 0, :, 0]
    assert abs(pulls.mean() - 50) < 4 * pulls.std() / 2000**0.5
    assert imab.simulate(imab.Sources([[1.0]]), policy, horizon=100, runs=1)["pulls"].item() == 100


@pytest.mark.parametrize("policy", [imab.EntropyKLUCB(), imab.EntropyIMED()], ids=str)
@pytest.mark.long
def test_the_best_of_near_uniform_arms_is_not_starved_unless_the_bias_term_is_dropped(policy):
    pulls = imab.simulate(NEAR_UNIFORM_32, [policy, type(policy)(bias=0)], horizon=20_000, runs=128)["pulls"]
    with_bias, without = (pulls.argmax("arm") != NEAR_UNIFORM_32.entropies.argmax()).mean(["instance", "run"]).values
    assert with_bias <= 0.01 < 0.05 < without


@pytest.mark.long
def test_klucb_is_under_the_lower_bounds_asymptote_on_the_slides_set_ups():
    instances = imab.demo.instances()
    means = imab.summary(imab.simulate(instances, imab.EntropyKLUCB(), horizon=1e5, runs=64))["mean"]
    assert all(means["EntropyKLUCB", name] < imab.lower_bound(it) * np.log(1e5) for name, it in instances.items())
