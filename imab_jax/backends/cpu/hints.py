"""Two hints to XLA's CPU compiler. They use attributes that are not a stable interface, and no result needs them."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

Tree = TypeVar("Tree")

KERNEL_OPTIONS: dict[str, Any] = {
    # At its highest level, LLVM unrolls a loop over a few runs into scalar code.
    "xla_backend_optimization_level": 2,
    "xla_cpu_prefer_vector_width": 512,
    # It would take a costly branch, which is a loop of one iteration or none, and do the work ahead of the loop.
    "xla_disable_hlo_passes": "while-loop-invariant-code-motion",
    # Without it, XLA copies a table whose old entry is read in the round that overwrites it.
    "xla_cpu_copy_insertion_use_region_analysis": True,
}


@jax.jit
def stored(x: Array) -> Array:
    """The identity. XLA then computes the array once, where it would compute it again in every loop that reads it."""
    if jnp.issubdtype(x.dtype, jax.dtypes.prng_key):
        return x
    # XLA drops `optimization_barrier` before it fuses, but it never fuses through a call that it may not inline.
    return set_xla_metadata(jax.jit(lambda x: x * jnp.ones((), x.dtype))(x), inlineable="false")


def as_one_kernel(loop: Callable[..., Tree]) -> Callable[..., Tree]:
    """Have XLA compile `loop(carry, *fixed)`, control flow and all, to one native function.

    XLA otherwise dispatches each operation by itself, which costs more than the work on a narrow tile. The loop must
    update every array of `carry`, and pass `fits_one_kernel`.
    """

    def kernel(carry: Tree, *fixed: object) -> Tree:
        # XLA aborts on a kernel with an unused argument, so the fixed ones are returned too and kept alive.
        outputs = jax.jit(lambda carry, fixed: (loop(carry, *fixed), jax.tree.map(stored, fixed)))(carry, fixed)
        (first, *rest), structure = jax.tree.flatten(outputs)
        # Tagging one output tags the call that made it.
        first = set_xla_metadata(first, xla_cpu_small_call="true", inlineable="false")
        return lax.optimization_barrier(jax.tree.unflatten(structure, [first, *rest]))[0]

    return kernel


def fits_one_kernel(stablehlo: str) -> bool:
    """Whether a lowered program is free of the operations that need XLA's runtime, and so cannot join a kernel."""
    needs_runtime = "scatter sort top_k custom_call fft dot_general convolution reduce rng cholesky triangular_solve"
    return not any(f"hlo.{operation}" in stablehlo for operation in needs_runtime.split())
