import jax
import jax.numpy as jnp
import numpy as np
import plain
import pytest
from loops import scan_runs, scan_steps

import imab_jax as imab

PMFS = [[0.5, 0.5], [0.7, 0.0, 0.2, 0.1], [1.0]]
SOURCES = imab.Sources(PMFS)


def test_observations_follow_the_laws_and_add_up_to_the_counts():
    state, seen = jax.device_get(scan_steps(SOURCES, imab.Uniform(), jax.random.key(1), 30_000))
    counts = np.zeros((3, 4), int)
    np.add.at(counts, (seen.arm, seen.symbol), 1)
    np.testing.assert_array_equal(state.counts, counts)
    np.testing.assert_allclose(seen.reward, -np.log(SOURCES.pmfs[seen.arm, seen.symbol]), rtol=1e-6)
    law = {(arm, symbol): p / 3 for arm, pmf in enumerate(PMFS) for symbol, p in enumerate(pmf) if p}
    assert plain.fit(np.column_stack([seen.arm, seen.symbol]), law) > 1e-4


@pytest.mark.parametrize("shape", [(3, 3), (20, 5)])
@pytest.mark.long
def test_a_users_scan_agrees_with_simulate(shape):
    sources = imab.Sources(np.random.default_rng(0).dirichlet(np.ones(shape[1]), shape[0]))
    own = scan_runs(sources, imab.BiasUCB(), 2000, 300)[0].counts.sum(axis=-1)
    ours = imab.simulate(sources, imab.BiasUCB(), horizon=2000, runs=300)["pulls"].values[0, 0]
    assert plain.standard_errors_apart(np.asarray(own), ours) < 4


@pytest.mark.parametrize("shape", [(2, 2), (17, 3)])
@pytest.mark.long
def test_nested_vmaps_over_instances_settings_and_keys_equal_single_runs(shape):
    rng = np.random.default_rng(0)
    instances = [imab.Sources(rng.dirichlet(np.ones(shape[1]), shape[0])) for _ in range(3)]
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *instances)
    alphas, keys = jnp.array([0.1, 1.0, 3.0]), jax.random.split(jax.random.key(0), 2)

    @jax.jit
    def counts(sources, alpha, key):
        return scan_steps(sources, imab.BiasUCB(alpha), key, 100)[0].counts

    expected = np.array([[counts(*pair, key) for key in keys] for pair in zip(instances, alphas, strict=True)])
    keys_inside = jax.vmap(jax.vmap(counts, (None, None, 0)), (0, 0, None))
    keys_outside = jax.vmap(jax.vmap(counts, (0, 0, None)), (None, None, 0), out_axes=1)
    np.testing.assert_array_equal(keys_inside(stacked, alphas, keys), expected)
    np.testing.assert_array_equal(keys_outside(stacked, alphas, keys), expected)


@pytest.mark.long
def test_step_is_the_same_in_64_bit_mode_with_an_old_style_key():
    expected = scan_steps(SOURCES, imab.BiasUCB(), jax.random.key(0), 200)[0].counts
    with jax.enable_x64(True):
        counts = scan_steps(SOURCES, imab.BiasUCB(), jax.random.PRNGKey(0), 200)[0].counts
    np.testing.assert_array_equal(counts, expected)


def test_step_refuses_what_does_not_fit():
    state, key = imab.init(SOURCES, imab.BiasUCB()), jax.random.key(0)
    with pytest.raises(ValueError, match="binary"):
        imab.init(SOURCES, imab.NearHalfUCB())
    with pytest.raises(TypeError, match="an instance and then a policy"):
        imab.init(imab.BiasUCB(), SOURCES)
    with pytest.raises(ValueError, match="not one run of"):
        imab.step(imab.Sources([[1.0]]), imab.BiasUCB(), state, key)


def test_step_reports_a_nan_index():
    class Broken(imab.IndexPolicy):
        def index(self, arm, t):
            return jnp.sqrt(-arm.pulls)

    with pytest.raises(Exception, match="The index of Broken turned NaN"):
        jax.block_until_ready(scan_steps(SOURCES, Broken(), jax.random.key(0), 5))


@pytest.mark.long
def test_a_jitted_scan_gives_one_run_whatever_is_kept_of_it():
    """The laws are constants here, and large. What is not kept is left out of the round's kernel."""
    sources, key = imab.Sources(np.random.default_rng(0).dirichlet(np.ones(225), 50)), jax.random.key(0)

    def run(key):
        return scan_steps(sources, imab.BiasUCB(), key, 300)

    state, seen = jax.jit(run)(key)
    np.testing.assert_array_equal(state.pulls, np.bincount(seen.arm))
    np.testing.assert_array_equal(jax.jit(lambda key: run(key)[0].pulls)(key), state.pulls)
    np.testing.assert_array_equal(jax.jit(jax.vmap(lambda key: run(key)[1].symbol))(key[None])[0], seen.symbol)


def test_a_step_is_the_same_with_jit_switched_off():
    state, key = imab.init(SOURCES, imab.BiasUCB()), jax.random.key(0)
    with jax.disable_jit():
        counts = imab.step(SOURCES, imab.BiasUCB(), state, key)[0].counts
    np.testing.assert_array_equal(counts, imab.step(SOURCES, imab.BiasUCB(), state, key)[0].counts)


def test_a_step_can_be_differentiated():
    def second_centre(scale):
        policy = imab.BiasUCB(scale=scale)
        state = imab.init(SOURCES, policy, counts=[[1, 1, 0, 0], [2, 0, 1, 1], [2, 0, 0, 0]])
        return imab.step(SOURCES, policy, state, jax.random.key(0), arm=1)[0].memory[0][1]

    assert jax.grad(second_centre)(1.0) == pytest.approx(np.log(1 + 3 / 5))  # B(5) for four symbols.
