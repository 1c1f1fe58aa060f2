"""A function that is traced to a graph and batched gives what JAX gives for one run at a time."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from imab_jax.backends.batch import Batch
from imab_jax.backends.cpu.batch import CpuBatch
from imab_jax.backends.graph import build, cells
from imab_jax.backends.graph.node import everything_in
from imab_jax.backends.graph.rewriting import is_counted
from imab_jax.backends.graph.stalling import with_fixed_work
from imab_jax.backends.graph.tracing import trace

RUNS = 64


def collatz(n):
    return lax.while_loop(
        lambda x: x[0] > 1, lambda x: (jnp.where(x[0] % 2, 3 * x[0] + 1, x[0] // 2), x[1] + 1), (n, 0)
    )


def key_of(i):
    return jax.random.fold_in(jax.random.key(7), i)


# Each takes a [5, 7] table, a [3] vector, and an index from −9 to 9, which is often out of bounds.
FUNCTIONS = {
    "reads": lambda m, v, i: (m[i], m[:, i], m[i, -i], v[i], m[jnp.array([i, 0])], m.at[i, 2].get(mode="fill")),
    "windows": lambda m, v, i: (lax.dynamic_slice(m, (i, -i), (2, 3)), lax.dynamic_update_slice(m, v[None], (i, i))),
    "writes": lambda m, v, i: (m.at[i].set(1.0), m.at[i, 3].add(v[0]).at[2, i].max(0.5), v.at[i].mul(2, mode="clip")),
    "read after write": lambda m, v, i: (m.at[i, 1].set(v[1])[2], v.at[i].set(5.0).at[1].add(1.0)[i]),
    "many writes": lambda m, v, i: m.at[jnp.array([i, 1, 1]), 0].add(v),
    "reductions": lambda m, v, i: (m.sum(), m.max(0), m.prod(1), (m > 0).any(1), m.argmin(), m.round().argmax(1)),
    "an extreme with a NaN": lambda m, v, i: (jnp.log(v).argmax(), jnp.log(v).max(), jnp.log(m).argmin(0)),
    "running sums": lambda m, v, i: (m.cumsum(1), lax.cummax(v), lax.cumsum(v, reverse=True)),
    "products": lambda m, v, i: (m @ m.T, m[:3].T @ v, jnp.einsum("ab,ac->abc", m, m), jnp.outer(v, v)),
    "shapes": lambda m, v, i: (
        m.T.ravel()[::2],
        jnp.roll(v, i),
        jnp.pad(v, 2),
        jnp.tile(v, 2),
        jnp.split(m, [2]),
        v[::-1],
    ),
    "integers": lambda m, v, i: (
        i // 3,
        i % 4,
        i >> 1,
        jnp.clip(i, 0, 3) < 4,
        (i * 2**30) > 0,
        i.astype(jnp.uint8) + 9,
    ),
    "library calls": lambda m, v, i: (jnp.sort(v), jnp.linalg.solve(m @ m.T + jnp.eye(5), m), lax.top_k(m, 2)),
    "a loop of varying length": lambda m, v, i: collatz(abs(i)),
    "a loop that writes": lambda m, v, i: lax.fori_loop(0, i, lambda j, m: m.at[j % 5, j % 7].add(v[j % 3]), m),
    "nested loops": lambda m, v, i: lax.fori_loop(0, i, lambda j, x: x.at[j % 3].add(collatz(j + i)[1]), v),
    "scans": lambda m, v, i: [lax.scan(lambda c, x: (c + x[i], c * x), v[0], m, reverse=way) for way in (False, True)],
    "a cheap branch": lambda m, v, i: lax.switch(i, [jnp.sin, jnp.cos, jnp.abs], v),
    "a costly branch": lambda m, v, i: lax.cond(i > 2, lambda m: m.at[i % 5].set(collatz(i)[1]), lambda m: m, m),
    "two costly branches": lambda m, v, i: lax.cond(i > 0, lambda: collatz(i)[1], lambda: 2 * collatz(3 - i)[1]),
    "a costly loop over long rows": lambda m, v, i: lax.fori_loop(
        0, i, lambda j, m: lax.while_loop(lambda m: m.sum() < 9 * j, lambda m: jnp.abs(m) * 1.1 + 0.1, m), m
    ),
    "a write that all runs share": lambda m, v, i: lax.fori_loop(0, 4, lambda j, m: m.at[j, j + 1].add(v[j % 3]), m),
    "keys": lambda m, v, i: [jax.random.bits(key, (9,)) for key in jax.random.split(key_of(i), 3)],
    "draws": lambda m, v, i: (
        jax.random.normal(key_of(i), (2,)),
        jax.random.categorical(key_of(i), v),
        jax.random.randint(key_of(i), (), 0, 7),
    ),
}


def arguments():
    rng = np.random.default_rng(0)
    table, vector = (rng.normal(size=(RUNS, *shape)).astype(np.float32) for shape in [(5, 7), (3,)])
    return table, vector, rng.integers(-9, 10, RUNS, dtype=np.int32)


@pytest.mark.parametrize("kind", [Batch, CpuBatch])
@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.long
def test_a_batched_graph_equals_plain_jax(name, kind):
    given, batch = arguments(), kind(RUNS)
    inputs = [build.placeholder(str(i), x.shape[1:], x.dtype) for i, x in enumerate(given)]
    outputs = jax.tree.leaves(trace(FUNCTIONS[name], *inputs))

    @jax.jit
    def both(*given):
        values = batch.evaluate(outputs, {node: jnp.moveaxis(x, 0, -1) for node, x in zip(inputs, given, strict=True)})
        ours = [jnp.moveaxis(batch.for_each_run(*pair), -1, 0) for pair in zip(outputs, values, strict=True)]
        return ours, jax.tree.leaves(lax.map(lambda one: FUNCTIONS[name](*one), given))

    for ours, theirs in zip(*both(*given), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=1e-4 * (ours.dtype.kind == "f"), atol=1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.long
def test_a_graph_in_cells_and_with_fixed_work_equals_plain_jax(name):
    """The function is the one round of a run, which stalls until the function's loops have ended."""
    given, batch = arguments(), Batch(RUNS)
    inputs = [build.placeholder(str(i), x.shape[1:], x.dtype) for i, x in enumerate(given)]
    outputs = jax.tree.leaves(trace(FUNCTIONS[name], *inputs))
    results = [build.placeholder(f"result {i}", x.shape, x.dtype) for i, x in enumerate(outputs)]
    is_done = build.placeholder("is done", (), np.dtype(bool))
    after_round = dict(zip([is_done, *results], [build.constant(True), *outputs], strict=True))
    following = with_fixed_work(build.apply("not", is_done), after_round)
    forms = cells.split(list(following.values()), {node: node for node in [*inputs, *following]}, most_cells=12)
    steps = list(map(cells.as_whole, forms))
    assert all(is_counted(node) for node in everything_in(steps) if node.op == "loop")

    @jax.jit
    def both(*given):
        fixed = {node: jnp.moveaxis(x, 0, -1) for node, x in zip(inputs, given, strict=True)}

        def step(_, state):
            values = batch.evaluate(steps, fixed | dict(zip(following, state, strict=True)))
            return list(map(batch.for_each_run, steps, values))

        state = lax.fori_loop(0, 200, step, [jnp.zeros((*x.shape, RUNS), x.dtype) for x in following])
        return state, jax.tree.leaves(lax.map(lambda one: FUNCTIONS[name](*one), given))

    (finished, *ours), theirs = both(*given)
    assert finished.all()
    for found, expected in zip(ours, theirs, strict=False):
        np.testing.assert_allclose(
            np.moveaxis(found, -1, 0), expected, rtol=1e-4 * (found.dtype.kind == "f"), atol=1e-5
        )
