"""The kernel against the portable loop, on JAX's default device. On a CPU, its body runs as plain JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import users
from problems import OwnUCB

import imab_jax as imab

COINS, BERNOULLI = imab.Sources([[0.7, 0.3], [0.85, 0.15]]), imab.Rewards.bernoulli([0.6, 0.5, 0.2])


def sources(arms, symbols):
    return list(imab.families.dirichlet(arms, symbols, count=2).values())


@pytest.mark.parametrize(
    ("instances", "policies"),
    [
        (BERNOULLI, imab.UCB()),
        (sources(3, 20), [imab.BiasUCB(scale=0.02), imab.BiasUCB(3, scale=0.05)]),
        (COINS, [imab.BernoulliUCB(), imab.NearHalfUCB()]),
        (sources(3, 3), imab.TotalVariationUCB(scale=0.1)),
        (sources(10, 16), OwnUCB()),
        (sources(50, 225), imab.BiasUCB(scale=0.02)),
        (BERNOULLI, imab.MOSS()),
        (BERNOULLI, imab.KLUCB()),
    ],
    ids=["UCB", "BiasUCB", "binary", "TotalVariationUCB", "own", "50x225", "MOSS", "KLUCB"],
)
@pytest.mark.long
def test_it_gives_the_pulls_of_the_portable_loop(instances, policies):
    horizon = 4500 if policies == imab.UCB() else 700  # The first takes two launches.
    job = {"horizon": horizon, "runs": 60, "checkpoints": [1, 100], "record": ["arm_pulls", "counts"]}
    kernel, portable = (imab.simulate(instances, policies, **job, backend=name) for name in ("pallas", "portable"))
    is_same = (kernel["arm_pulls"] == portable["arm_pulls"]).all(["t", "arm"])
    is_same &= (kernel["counts"] == portable["counts"]).all(["arm", "symbol"])
    # On a GPU, the two compilers have a logarithm and a division each.
    assert is_same.mean() >= (1 if jax.default_backend() == "cpu" else 0.9)


def test_it_resumes_from_a_store_and_reports_a_nan(tmp_path):
    class Late(imab.IndexPolicy):
        def index(self, arm, t):
            return arm.mean + jnp.sqrt((90 - t) / arm.pulls)

    job = {"instances": BERNOULLI, "policies": Late(), "runs": 5, "backend": "pallas"}
    imab.simulate(**job, horizon=33, store=tmp_path)
    assert imab.simulate(**job, horizon=80, store=tmp_path).identical(imab.simulate(**job, horizon=80))
    with pytest.raises(ValueError, match="index of Late turned NaN"):
        imab.simulate(**job, horizon=100)


class Median(imab.IndexPolicy):
    def index(self, arm, t):
        return jnp.sort(arm.counts)[1]


class OverSymbols(imab.IndexPolicy):
    def index(self, arm, t):
        return jnp.sqrt(arm.counts).sum()


@pytest.mark.parametrize(
    ("instance", "policy", "cause"),
    [
        (COINS, imab.EntropyKLUCB(), "holds a loop"),
        (COINS, imab.Batched(imab.BiasUCB()), "do not all play the same number of rounds"),
        (BERNOULLI, users.Elimination(), "do not all play the same number of rounds"),
        (COINS, Median(), "uses sort"),
        (imab.Sources(np.full((5, 100), 0.01)), OverSymbols(), "whole array of 500 numbers"),
    ],
)
def test_what_it_cannot_hold_is_refused_with_the_cause(instance, policy, cause):
    with pytest.raises(ValueError, match=f"'pallas' backend cannot play {type(policy).__name__}.*{cause}"):
        imab.simulate(instance, policy, horizon=10, runs=1, backend="pallas")
