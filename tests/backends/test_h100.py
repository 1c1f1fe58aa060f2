"""What the accelerators' loops cost when compiled for an H100. Run them with JAX_PLATFORMS=cpu if there is no GPU."""

import jax
import jax.numpy as jnp
import pytest
import users
from benchmarks import h100
from benchmarks.h100_costs import instance, kernel_costs, portable_costs
from problems import OwnUCB

import imab_jax as imab


@pytest.fixture(autouse=True, scope="module")
def compiler():
    try:
        h100.device()
    except (NotImplementedError, RuntimeError) as error:
        pytest.skip(f"JAX's CUDA compiler is not installed: {error}")


def name_of(value):
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


@pytest.mark.parametrize(
    ("policy", "shape", "launches"),
    [
        (imab.BiasUCB(), (2, 2), 1.5),
        (imab.UCB(), (3,), 1.5),
        (imab.BiasUCB(), (10, 16), 4),
        (OwnUCB(), (10, 16), 4),
        (imab.BiasUCB(), (50, 225), 8),
        (users.EpsilonGreedy(), (10, 16), 8),
        (imab.CoverageUCB(), (2, 2), 3),
        (imab.CoverageUCB(), (10, 16), 8),
        (imab.EntropyKLUCB(), (2, 2), 16),
        (imab.EntropyKLUCB(), (10, 16), 16),
        (imab.EntropyIMED(), (10, 16), 16),
        (imab.KLUCB(), (10,), 8),
    ],
    ids=name_of,
)
def test_the_portable_loop_keeps_to_its_budget(policy, shape, launches):
    costs = portable_costs(policy, shape)
    assert costs["launches a round"] <= launches
    assert costs["rounds a host check"] >= 256
    assert costs["bytes copied a round and run"] < (1 if shape > (10,) else 16), "A round copies a table."


@pytest.mark.long
@pytest.mark.parametrize(("policy", "shape"), [(imab.EntropyThompson(), (3, 4)), (imab.Thompson(), (3,))], ids=name_of)
def test_a_draw_by_rejection_needs_no_host(policy, shape):
    assert portable_costs(policy, shape)["rounds a host check"] >= 256


@pytest.mark.parametrize(("runs", "width"), [(1, 256), (200, 256), (1025, 4096), (65_537, 2**18), (10**7, 2**18)])
def test_the_width_follows_the_job(runs, width):
    assert imab.lower(instance(2, 2), imab.BiasUCB(), runs=runs, device=h100.device()).width == width


class Elaborate(imab.IndexPolicy):
    def index(self, arm, t):
        n = arm.pulls
        rounded = jnp.floor(n / 3) + jnp.ceil(t / 3) + n.astype(int) // 2 + n.astype(int) % 3 + n.astype(bool)
        smooth = jnp.log1p(n) + jnp.expm1(-n) + jnp.exp(-n) + jnp.exp2(-n) + n**0.3 + n**-2 + jnp.square(n)
        waves = jnp.sin(t) + jnp.cos(n) + jnp.tanh(n) + jax.lax.erf(n) + jax.lax.rsqrt(n) + jnp.sign(n - 9)
        return rounded + smooth + waves + abs(arm.entropy - 1)


needs_a_new_jax = pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="The kernel needs JAX 0.12.")


@needs_a_new_jax
@pytest.mark.parametrize(
    ("policy", "shape"),
    [
        *((policy, (2, 2)) for policy in (imab.BiasUCB(), imab.BernoulliUCB(), imab.NearHalfUCB(), Elaborate())),
        *((policy, (10, 16)) for policy in (imab.BiasUCB(), imab.TotalVariationUCB(), OwnUCB())),
        *((policy, (10,)) for policy in (imab.UCB(), imab.MOSS(), imab.KLUCB())),
        (imab.BiasUCB(), (50, 225)),
    ],
    ids=name_of,
)
def test_the_kernel_compiles_with_no_spill_and_no_copy(policy, shape):
    costs = kernel_costs(policy, shape)
    assert costs["bytes spilled"] == 0 or shape == (50, 225)
    assert costs["bytes copied a round and run"] < 0.5
    assert costs["PTX instructions a round"] > 100


def test_a_jax_that_is_too_old_for_the_kernel_is_named(monkeypatch):
    monkeypatch.setattr(jax, "__version_info__", (0, 10, 2))
    with pytest.raises(ValueError, match=r"needs JAX 0\.12 or later"):
        imab.lower(instance(2, 2), imab.BiasUCB(), runs=1, device=h100.device(), backend="pallas")
