import jax
import jax.numpy as jnp
import numpy as np
import plain
import pytest
from loops import scan_steps
from scipy import optimize, special

import imab_jax as imab
from imab_jax.information.rewards import kl_upper_limit

# From SMPyBandits 0.9.7. Its t is one less than ours, which makes no difference to the means.
GOLDEN_INDEXES = [
    (imab.UCB(), [2.628260884878466, 2.3141304424392333, 0.7376970001191999, 1.1034854258770292], 1e-6),
    (imab.UCBV(), [13.815510557964274, 4.453877639491068, 1.0830892086332233, 1.1243807212997086], 2e-6),
    (imab.KLUCB(), [0.990020751953125, 1.0, 0.47004704015780985, 0.9134036394175262], 5e-5),
    (imab.MOSS(), [1.7941225779941015, 1.6768643630278355, 0.2556275417005929, 0.8], 1e-6),
    (imab.MOSS(2000), [2.4929115705179337, 2.0986712130230663, 0.5511780044361979, 0.9590438088446444], 1e-6),
]
SIX = [imab.UCB(), imab.UCBV(), imab.KLUCB(), imab.MOSS(), imab.Thompson(), imab.MOSS(2000)]
GOLDEN_REGRET = [
    ([0.1, 0.5, 0.9], [32.624, 67.288, 7.956, 14.732, 6.832, 15.54], [0.638, 0.713, 0.298, 0.359, 0.263, 0.412]),
    (
        [0.1, *[0.05] * 3, *[0.02] * 3, *[0.01] * 3],
        [117.071, 108.663, 63.747, 74.668, 56.899, 84.161],
        [0.321, 0.43, 0.885, 1.085, 1.454, 1.314],
    ),
]


def pulls_of(instance, policies, horizon, runs):
    return imab.simulate(instance, policies, horizon=horizon, runs=runs)["pulls"].values[:, 0]


@pytest.mark.parametrize(("policy", "expected", "tolerance"), GOLDEN_INDEXES, ids=str)
def test_indexes_match_smpybandits(policy, expected, tolerance):
    state = imab.init(imab.Rewards.bernoulli([0.5] * 4), policy, counts=[[1, 0], [0, 4], [17, 3], [15, 60]])
    scores = policy.scores(state.memory, imab.View(jnp.int32(100), state.statistics, None), None)
    np.testing.assert_allclose(scores, expected, atol=tolerance)


@pytest.mark.parametrize(("means", "expected", "errors"), GOLDEN_REGRET)
@pytest.mark.long
def test_mean_regret_matches_smpybandits(means, expected, errors):
    table = imab.summary(imab.simulate(imab.Rewards.bernoulli(means), SIX, horizon=2000, runs=500))
    assert (np.abs(table["mean"] - expected) < 4 * np.hypot(table["standard_error"], errors)).all()


@pytest.mark.long
def test_means_of_exactly_0_and_1_give_smpybandits_pulls():
    pulls = pulls_of(imab.Rewards.bernoulli([0, 1]), [*SIX[:4], SIX[5], imab.Greedy()], 2000, 5)
    assert pulls[..., 0].tolist() == [[n] * 5 for n in (10, 23, 1, 6, 6, 1)]


def kl_limit(mean, radius):
    def excess(q):
        return special.kl_div(mean, q) + special.kl_div(1 - mean, 1 - q) - radius

    return 1 if mean == 1 or excess(1 - 1e-16) < 0 else optimize.brentq(excess, mean, 1 - 1e-16, xtol=1e-20)


@pytest.mark.long
def test_klucbs_indexes_stay_accurate_between_solves():
    arms = imab.Rewards.bernoulli([0, 0.001, 0.3, 0.5, 0.55, 0.55])
    rounds = imab.replay(imab.simulate(arms, imab.KLUCB(), horizon=20_000, runs=1), 0)
    pulled, rewards = rounds["pulled"].values, rounds["reward"].values
    for played in np.unique(np.geomspace(6, 19_999, 300).astype(int)):
        pulls, wins = np.bincount(pulled[:played]), np.bincount(pulled[:played], rewards[:played])
        exact = list(map(kl_limit, wins / pulls, np.log(played + 1) / pulls))
        np.testing.assert_allclose(rounds["index"].values[played], exact, rtol=0, atol=1e-5)


def test_the_kl_limit_matches_a_float64_root_over_its_whole_range():
    means = np.float32([0, 1e-9, 1e-6, 1e-3, 0.05, 0.3, 0.5, 0.8, 0.99, 1 - 1e-4, 1 - 1e-7, 1])
    mean, radius = (x.ravel() for x in np.meshgrid(means, np.float32(np.geomspace(1e-9, 22, 40))))
    exact = [kl_limit(float(m), float(r)) for m, r in zip(mean, radius, strict=True)]
    np.testing.assert_allclose(jax.jit(kl_upper_limit)(mean, radius), exact, rtol=2e-6)


@pytest.mark.parametrize(
    "instance", [imab.Rewards.bernoulli([0.4] * 3), imab.Rewards.finite([0.3], [[1]] * 3)], ids=str
)
@pytest.mark.long
def test_equal_means_and_a_constant_reward_favour_no_arm(instance):
    result = imab.simulate(instance, [*SIX[:5], imab.Exp3(), imab.RobustUCB(1)], horizon=200, runs=1000)
    pulls = result["pulls"]
    assert not result["regret"].any()
    assert (np.abs(pulls.mean("run") - 200 / 3) < 4 * pulls.std("run") / 1000**0.5).all()


def test_ucb_respects_the_lectures_bound_on_pulls():
    rewards, horizon = imab.Rewards.bernoulli([0.1, 0.5, 0.9]), 20_000
    bound = 6 * np.log(horizon) / rewards.gaps[:2] ** 2 + np.pi**2 / 3 + 1
    assert np.all(pulls_of(rewards, imab.UCB(), horizon, 200)[0].mean(axis=0)[:2] < bound)
    assert bound.sum() < horizon / 10


def plain_pulls(values, pmfs, choose, learn, horizon=400, runs=4000):
    """A float64 loop in which `sums` holds whatever the policy adds up for each arm."""
    rng, every = np.random.default_rng(0), np.arange(runs)
    sums, pulls = np.zeros((2, runs, len(pmfs)))
    for t in range(1, horizon + 1):
        arm, chances = choose(sums, pulls, t, rng)
        reward = np.array(values)[(rng.random((runs, 1)) > np.cumsum(pmfs, axis=1)[arm]).sum(axis=1)]
        pulls[every, arm] += 1
        sums[every, arm] += learn(reward, pulls[every, arm], chances[every, arm], t)
    return pulls


@pytest.mark.parametrize("rate", [None, 0.2])
@pytest.mark.long
def test_exp3_agrees_with_a_plain_float64_loop(rate):
    def choose(losses, pulls, t, rng):
        chances = special.softmax(-(rate or np.sqrt(np.log(3) / (3 * t))) * losses, axis=1)
        return (rng.random((len(pulls), 1)) > chances.cumsum(axis=1)).sum(axis=1), chances

    law = [0, 0.4, 1], [[0.5, 0.3, 0.2], [0.2, 0.5, 0.3], [0.3, 0.1, 0.6]]
    expected = plain_pulls(*law, choose, lambda reward, n, chance, t: (1 - reward) / chance)
    assert plain.standard_errors_apart(pulls_of(imab.Rewards.finite(*law), imab.Exp3(rate), 400, 4000)[0], expected) < 4


@pytest.mark.parametrize("horizon", [None, 50])
@pytest.mark.long
def test_robust_ucb_agrees_with_a_plain_float64_loop(horizon):
    def choose(sums, pulls, t, rng):
        n = np.maximum(pulls, 1)
        index = np.where(pulls > 0, sums / n + 4 * np.sqrt(3 * 2 * np.log(horizon or t) / n), 1e3)
        return np.argmax(index + 1e-9 * rng.random(index.shape), axis=1), index

    def learn(reward, n, _, t):
        return reward * (reward**2 * 2 * np.log(horizon or t) <= 3 * n)

    law = [-1, 0.5, 6], [[0.1, 0.9, 0], [0.2, 0.74, 0.06], [0.7, 0.28, 0.02]]
    ours = pulls_of(imab.Rewards.finite(*law), imab.RobustUCB(3, horizon), 400, 4000)[0]
    assert plain.standard_errors_apart(ours, plain_pulls(*law, choose, learn)) < 4
    assert plain.standard_errors_apart(ours, plain_pulls(*law, choose, lambda reward, *_: reward)) > 10


@pytest.mark.long
def test_thompson_counts_a_reward_as_a_success_with_its_probability():
    constant = pulls_of(imab.Rewards.finite([[0.3], [0.5]], [[1], [1]]), imab.Thompson(), 300, 4000)[0]
    coins = pulls_of(imab.Rewards.bernoulli([0.3, 0.5]), imab.Thompson(), 300, 4000)[0]
    assert plain.standard_errors_apart(constant, coins) < 4


@pytest.mark.long
def test_exp3_is_under_its_bound_where_the_best_arm_changes_halfway():
    table = imab.Rewards.table(np.repeat([[0.6, 0.4, 0.3], [0.1, 0.9, 0.3]], 50_000, axis=0))
    regret = imab.simulate(table, [imab.Exp3(), imab.Uniform()], horizon=1e5, runs=64)["regret"].mean("run")
    bound = 2 * np.sqrt(3 * regret["t"].values * np.log(3))
    np.testing.assert_allclose(imab.upper_bound(imab.Exp3(), table, regret["t"]), bound)
    assert np.all(regret[0, 0] < bound)
    assert regret[1, 0, -1] > 10 * bound[-1]


@pytest.mark.long
def test_exp3_neither_overflows_nor_collapses_in_1e7_rounds():
    table = imab.Rewards.table(np.repeat([[0.7, 0.3], [0.1, 0.9]], 5_000_000, axis=0))
    regret = imab.simulate(table, imab.Exp3(), horizon=1e7, runs=64, checkpoints=[5e6])["regret"].mean("run")
    # A weight stuck at 0 in the first half would cost 2e6 in the second.
    assert np.all(regret < imab.upper_bound(imab.Exp3(), table, regret["t"]))
    assert regret[0, 0, 0] > 0


@pytest.mark.long
def test_running_moments_do_not_drift_in_2e7_rounds():
    class Auditor(imab.IndexPolicy):
        def index(self, arm, t):
            right = (jnp.abs(arm.mean - 0.3) < 1e-7) & (arm.variance >= 0) & (arm.variance < 1e-7)
            return jnp.where(right, 0, jnp.nan)

    assert pulls_of(imab.Rewards.finite([0.3], [[1]]), Auditor(), 2e7, 1).item() == 20_000_000


@pytest.mark.parametrize("policy", [*SIX[:5], imab.Exp3(), imab.RobustUCB(1)], ids=str)
@pytest.mark.long
def test_every_policy_finds_the_best_beta_arm_under_a_users_scan(policy):
    state, _ = scan_steps(imab.Rewards.beta([1, 8], [8, 1]), policy, jax.random.key(0), 5000)
    assert state.pulls[1] > 4000


@pytest.mark.parametrize(
    ("instance", "policy", "message"),
    [
        (imab.Rewards.finite([0, 1.5], [[0.5, 0.5]]), imab.UCB(), r"assumes rewards in \[0, 1\].*0 to 1.5"),
        (imab.Rewards.finite([-0.1, 1], [[0.5, 0.5]]), imab.Exp3(), r"assumes rewards in \[0, 1\]"),
        (imab.Sources([[0.9, 0.1]]).with_seen_rewards(), imab.Thompson(), "use RobustUCB"),
        (imab.Rewards.bernoulli([0.5]), imab.BiasUCB(), "BiasUCB plays Sources"),
        (imab.Rewards.bernoulli([0.5]), imab.EntropyKLUCB(), "plays Sources"),
        (imab.Rewards.bernoulli([0.5]), imab.Batched(imab.UCB()), "plays Sources"),
        (imab.Sources([[0.9, 0.1]]), imab.UCB(), "UCB plays Rewards"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused_before_any_work(instance, policy, message, monkeypatch):
    monkeypatch.delattr("imab_jax.runner.groups.split")
    with pytest.raises((TypeError, ValueError), match=message):
        imab.simulate(instance, policy, horizon=10, runs=1)
    with pytest.raises((TypeError, ValueError), match=message):
        imab.init(instance, policy)
