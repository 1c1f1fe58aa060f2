"""Digests of everything that a run depends on, so that stored numbers are never taken for other work."""

import hashlib
import platform
from collections.abc import Hashable
from typing import Any

import jax
import jaxlib.version
import numpy as np

from imab_jax.arrays.noise import Noise
from imab_jax.engine import round as core
from imab_jax.engine.round import Game
from imab_jax.engine.single import as_batch
from imab_jax.instances.base import Instance, Laws
from imab_jax.policies.base import Policy
from imab_jax.sweep.catalogue import users_policy
from imab_jax.version import ENGINE_VERSION

_known_code: dict[Any, str] = {}


def environment(device: Any) -> dict[str, Any]:
    """What must be the same for results to be the same bit for bit."""
    return {
        "engine_version": ENGINE_VERSION,
        "jax_version": jax.__version__,
        "jaxlib_version": jaxlib.version.__version__,
        "device": f"cpu ({platform.machine()})" if device.platform == "cpu" else device.device_kind,
    }


def environment_changes(old: dict[str, Any], new: dict[str, Any]) -> str:
    """The differences in words, or nothing. `old` may have further keys."""
    return "; ".join(f"{key} {old.get(key)}, not {value}" for key, value in new.items() if old.get(key) != value)


def shape_key(tree: Any) -> Hashable:
    """Equal for trees of arrays that trace to the same program."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, *((leaf.shape, leaf.dtype) for leaf in leaves)


def digest(*parts: str | bytes) -> int:
    """64 bits that stand for the parts."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8) + data)
    return int.from_bytes(hasher.digest()[:8], signed=True)


def instance_digest(instance: Instance) -> str:
    arrays = [array for _, array in instance.to_arrays().values()]
    return str(digest(type(instance).__name__, str([x.shape for x in arrays]), *(x.tobytes() for x in arrays)))


def code_digest(policy: Policy, laws: Laws, *, afresh: bool) -> str:
    """A digest of what a user's policy computes, or nothing for ours, which the engine's version covers.

    It is taken from the traced program, so it follows helper functions and global constants, and ignores comments.
    JAX would not see that a global has changed since it last traced a function, unless asked `afresh`.
    """
    if (inner := users_policy(policy)) is None:
        return ""
    # Only the shapes of one instance matter.
    game = Game(jax.tree.map(lambda x: x[: laws.arms], laws), np.int32(0), inner.with_array_settings())  # type: ignore[arg-type]
    key = shape_key(game)
    if afresh or key not in _known_code:
        try:
            with jax.enable_x64(False):
                _known_code[key] = str(digest(_scores_program(game)))
        except Exception as error:
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(f"{inner} cannot be played. {type(error).__name__}: {error}") from error
    return _known_code[key]


def _scores_program(game: Game) -> str:
    def scores(game: Game, state: Any, noise: Noise) -> Any:
        game = as_batch(game)
        return game.policy.scores(game.turn(state, noise), state.memory)

    state = jax.eval_shape(lambda game: core.start(as_batch(game)), game)
    return jax.jit(scores).lower(game, state, Noise.from_seed(0)).as_text()
