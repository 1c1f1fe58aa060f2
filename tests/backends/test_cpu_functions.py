"""The CPU's own logarithms and inverse error function, which stand in for XLA's in anyone's code."""

import jax
import numpy as np
import pytest
from problems import every_policy
from scipy import special

import imab_jax as imab
from imab_jax.backends.cpu.functions import BY_NAME
from imab_jax.backends.cpu.hints import fits_one_kernel

EDGES = [0, 1, -1, 2, -2, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize(("name", "exact"), [("log", np.log), ("log1p", np.log1p), ("erf_inv", special.erfinv)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_is_right_to_rounding_and_at_its_edges(name, exact, dtype):
    limits = np.finfo(dtype)
    sizes = np.geomspace(8 * float(limits.tiny), float(limits.max) / 2, 20_000)
    near_one = 1 - np.geomspace(float(limits.epsneg), 1, 5000)
    x = np.array([*sizes, *-sizes, *near_one, *-near_one, *np.linspace(-1, 3, 20_001), *EDGES], dtype)
    with jax.enable_x64(dtype == np.float64), np.errstate(all="ignore"):
        # In float64, erf_inv is XLA's own, which has about ten digits near 1.
        tolerance = 1e-9 if (name, dtype) == ("erf_inv", np.float64) else (16 if name == "erf_inv" else 4) * limits.eps
        np.testing.assert_allclose(BY_NAME[name](x), exact(x.astype(np.float64)), rtol=tolerance)


@pytest.mark.parametrize("policy", every_policy(imab.Sources) + every_policy(imab.Rewards)[:-3], ids=str)
@pytest.mark.long
def test_no_built_in_policy_needs_xlas_runtime(policy):
    """One such operation breaks up the loop's kernel, at a third of the speed. A new JAX can bring one."""
    instance = imab.Rewards.bernoulli([0.3, 0.5]) if policy.plays == "Rewards" else imab.Sources([[0.5, 0.5]] * 2)
    assert fits_one_kernel(imab.lower(instance, policy, runs=1, device="cpu").program.as_text())
