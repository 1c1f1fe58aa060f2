"""The main entry point."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import xarray as xr

from imab_jax.instances.base import Instance
from imab_jax.policies.base import Policy
from imab_jax.sweep import tiles, workers
from imab_jax.sweep.request import Request
from imab_jax.sweep.result import Recorder


def simulate(
    instances: Instance | Iterable[Instance] | Mapping[str, Instance],
    policies: Policy | Iterable[Policy] | Mapping[str, Policy],
    *,
    horizon: float,
    runs: float,
    seed: int = 0,
    checkpoints: Iterable[float] | None = None,
    device: Any = None,
    progress: bool = True,
) -> xr.Dataset:
    """Play every policy on every instance, `runs` times each.

    On one kind of device and one JAX version, a run depends on its seed, run number, instance and policy alone.
    Run number r has the same random stream for every policy and instance, so comparisons are paired.

    Args:
        instances: one instance, a list, or a dict from label to instance.
        policies: one policy, a list, or a dict from label to policy.
        horizon: the number of rounds in a run.
        runs: the number of runs of each pair.
        seed: a whole number from 0.
        checkpoints: the rounds at which to keep the regret; ten to a decade by default. The horizon is always the last.
        device: a `jax.Device` or a platform such as "cpu", in place of JAX's default device.
        progress: whether work that lasts over two seconds shows a progress bar.

    Returns:
        A dataset with `regret` (policy, instance, run, t), `pulls` (policy, instance, run, arm), and all that is
        needed to repeat the call.

    Example:
        >>> import imab_jax as imab
        >>> coins = imab.Sources([[0.7, 0.3], [0.85, 0.15]])
        >>> result = simulate(coins, imab.BiasUCB(), horizon=1000, runs=10, checkpoints=[10, 100])
        >>> dict(result.regret.sizes)
        {'policy': 1, 'instance': 1, 'run': 10, 't': 3}
    """
    request = Request.checked(instances, policies, horizon, runs, seed, checkpoints)
    device = _chosen_device(device)
    recorder = Recorder(request)
    groups = tiles.group(request, device)

    def compile_loop(group: tiles.Group, report: Callable[[int], None]) -> None:
        group.compile()
        report(1)

    def play(job: tuple[tiles.Group, tiles.Tile], report: Callable[[int], None]) -> None:
        group, tile = job
        with jax.enable_x64(group.wide):  # The setting belongs to a thread.
            for reading in group.play(tile, report):
                recorder.add(tile, reading)

    # All loops are compiled first, so that a fault in one policy shows before hours are spent on another.
    cores = workers.usable_cores()
    workers.run_all(compile_loop, iter(groups), cores, workers.bar(len(groups), "loops compiled", progress))
    rounds = len(request.policies) * len(request.instances) * request.runs * request.horizon
    jobs = ((group, tile) for group in groups for tile in group.tiles())
    workers.run_all(play, jobs, cores if device.platform == "cpu" else 1, workers.bar(rounds, "rounds", progress))
    return recorder.dataset(device)


def _chosen_device(given: Any) -> Any:
    if given is None:
        return jnp.empty(0).device
    if isinstance(given, str):
        try:
            return jax.local_devices(backend=given)[0]
        except RuntimeError as error:
            raise ValueError(f"JAX has no {given!r} device here. It has {jax.local_devices()}.") from error
    if not isinstance(given, jax.Device):
        raise TypeError(f"device must be a jax.Device or a platform such as 'cpu', but got {given!r}.")
    return given
