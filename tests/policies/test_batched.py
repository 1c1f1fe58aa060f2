import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import plain
import pytest
from loops import scan_runs
from scipy import stats

import imab_jax as imab
from imab_jax.results.catalogue import built_in_policies

SLIDES = imab.demo.instances()
SOURCES = imab.Sources([[0.5, 0.5], [0.7, 0.2, 0.1, 0.0], [0.5, 0.3, 0.2]])


@pytest.mark.parametrize("growth", [0.02, 0.5])
def test_batches_follow_their_schedule_exactly_to_1e12(growth):
    class Smallest(imab.IndexPolicy):
        def index(self, arm, t):
            return -arm.pulls

    checkpoints = [1, 7, 100, 101, 12_345, 2**31, 10**12 - 1, 10**12]
    pulls, expected = [0, 0], []
    for stop in checkpoints:
        while sum(pulls) < stop:
            last = int(pulls[1] < pulls[0])
            pulls[last] += max(1, int(growth * pulls[last]))
        expected.append({n - (arm == last) * (sum(pulls) - stop) for arm, n in enumerate(pulls)})

    sources = imab.Sources([[0.5, 0.5], [1.0, 0.0]])
    result = imab.simulate(sources, imab.Batched(Smallest(), growth), horizon=1e12, runs=20, checkpoints=checkpoints)
    worse_arm = np.round(result["regret"].values[0, 0] / np.log(2)).astype(np.int64)
    assert [set(column) for column in worse_arm.T.tolist()] == expected
    assert (result["pulls"].sum("arm") == 10**12).all()


@pytest.mark.parametrize("policy", [imab.EntropyKLUCB(), imab.Greedy(), imab.TotalVariationUCB()], ids=str)
@pytest.mark.long
def test_as_growth_tends_to_zero_it_agrees_with_the_policy_that_it_wraps(policy):
    pulls = imab.simulate(SOURCES, [policy, imab.Batched(policy, 0.002)], horizon=1500, runs=500)["pulls"].values[:, 0]
    assert plain.standard_errors_apart(*pulls) < 4


@pytest.mark.parametrize("pulls", [1, 4, 5])
def test_a_batch_has_the_multinomial_law_whether_or_not_it_is_drawn_pull_by_pull(pulls):
    with jax.enable_x64(True):
        draw = jax.vmap(lambda key: SOURCES.step_many((), jnp.int32(1), jnp.float64(pulls), jnp.int64(1), key)[1])
        counts = np.asarray(jax.jit(draw)(jax.random.split(jax.random.key(0), 50_000)), int)
    rows = [(a, b, pulls - a - b, 0) for a in range(pulls + 1) for b in range(pulls + 1 - a)]
    assert plain.fit(counts, dict(zip(rows, stats.multinomial(pulls, SOURCES.pmfs[1]).pmf(rows), strict=True))) > 1e-4


@pytest.mark.long
def test_multinomial_batches_agree_with_batches_played_a_round_at_a_time():
    policy = imab.Batched(imab.EntropyIMED(), growth=1)
    stepped = np.asarray(scan_runs(SOURCES, policy, 300, 3000)[0].pulls)
    batched = imab.simulate(SOURCES, policy, horizon=300, runs=3000)["pulls"].values[0, 0]
    assert plain.standard_errors_apart(stepped, batched) < 4
    assert (np.isin(stepped, 2 ** np.arange(9)).sum(axis=1) >= 2).all()


@pytest.mark.parametrize("name", ["binary_b", "ternary_b"])
@pytest.mark.long
def test_regret_grows_at_the_lower_bounds_slope(name):
    policy = imab.Batched(imab.EntropyKLUCB(), growth=0.02)
    regret = imab.simulate(SLIDES[name], policy, horizon=1e12, runs=500, checkpoints=[1e6])["regret"].mean("run")
    assert regret.diff("t").item() / np.log(1e6) == pytest.approx(imab.lower_bound(SLIDES[name]), rel=0.15)


EXPLORERS = {"BiasUCB", "BernoulliUCB", "NearHalfUCB", "TotalVariationUCB", "EntropyKLUCB", "EntropyIMED"}
EXPLORERS |= {"CoverageUCB", "MarkovUCB", "Uniform"}


@pytest.mark.long
def test_no_policy_that_it_accepts_starves_a_fair_coin_in_1e9_rounds():
    coins, accepted = imab.Sources([[0.5, 0.5], [0.55, 0.45]]), {}
    for name, kind in built_in_policies().items():
        with contextlib.suppress(TypeError, ValueError):  # It needs settings, or is refused.
            batched = imab.Batched(kind(), growth=0.1)
            batched.check(coins)
            batched.init(coins.spec())
            accepted[name] = batched
    assert accepted.keys() >= EXPLORERS
    assert not accepted.keys() & {"EntropyThompson", "EpsilonGreedy", "Boltzmann", "ExploreThenCommit"}
    del accepted["Greedy"]  # It never explores, in batches or out of them.
    pulls = imab.simulate(coins, accepted, horizon=1e9, runs=64, checkpoints=[])["pulls"]
    least = pulls.sel(arm=0).min(["instance", "run"]).to_series() / 1e9
    assert least.min() > 0.45, least
    assert least[["EntropyKLUCB", "EntropyIMED", "CoverageUCB"]].min() > 0.999, least


def test_bad_use_is_refused():
    class Broken(imab.IndexPolicy):
        def index(self, arm, t):
            return jnp.log(1e9 - t)

    with pytest.raises(ValueError, match=r"Broken.* turned NaN"):
        imab.simulate(SOURCES, imab.Batched(Broken(), 0.5), horizon=1e12, runs=1)
    with pytest.raises(ValueError, match="unless every policy is wrapped in Batched"):
        imab.simulate(SOURCES, [imab.Batched(imab.Greedy()), imab.Greedy()], horizon=1e12, runs=1)
    with pytest.raises(ValueError, match="binary"):
        imab.simulate(SOURCES, imab.Batched(imab.NearHalfUCB()), horizon=10, runs=1)
    with pytest.raises(ValueError, match="growth must be above 0"):
        imab.Batched(imab.Greedy(), growth=0)
    with pytest.raises(TypeError, match="one unbatched policy"):
        imab.Batched(imab.Batched(imab.Greedy()))
