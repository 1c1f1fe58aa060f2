"""The main entry point."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from imab_jax.core.protocols import Environment, Metric, Policy
from imab_jax.metrics.built_in import Reward, SimpleRegret
from imab_jax.runner import fitting
from imab_jax.runner.collector import Collector
from imab_jax.runner.execution.cluster import ClusterWorkers
from imab_jax.runner.execution.local import LocalWorkers, Workers
from imab_jax.runner.execution.tiles import Chunk
from imab_jax.runner.groups import Group, Plan
from imab_jax.runner.request import Request
from imab_jax.runner.store import Store, is_worth_saving


def simulate(
    instances: Environment | Iterable[Environment] | Mapping[str, Environment],
    policies: Policy | Iterable[Policy] | Mapping[str, Policy],
    *,
    horizon: float,
    runs: float,
    seed: int = 0,
    checkpoints: Iterable[float] | None = None,
    record: Iterable[str] | Mapping[str, str | Metric] = (),
    skip_unfit: bool = False,
    store: str | Path | None = None,
    executor: Any = None,
    device: Any = None,
    backend: str | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Play every policy on every instance, `runs` times each.

    On one kind of device and one JAX version, a run depends on its seed, run number, instance and policy alone.
    Run number r has the same random streams for every policy and instance, and the n-th pull of an arm of `Sources`
    or `Rewards` shows every policy the same draw, so comparisons are paired.

    Args:
        instances: one environment, a list, or a dict from label to instance.
        policies: one policy, a list, or a dict from label to policy.
        horizon: the number of rounds in a run.
        runs: the number of runs of each pair.
        seed: a whole number from 0.
        checkpoints: the rounds at which to keep the regret; ten to a decade by default. The horizon is always the last.
        record: what else to keep. Give a list of any of "arm_pulls", "counts", "reward", "realised_regret",
            "recommended" and "simple_regret", or a dict from a variable's name to one of those or to a `Metric`.
        skip_unfit: whether to leave out the pairs in which the policy does not fit the instance, as `BernoulliUCB`
            does not fit three symbols. Their regret is NaN. By default such a pair is an error.
        store: a folder in which work is saved as it goes. A later call computes only what is not there.
        executor: a `dask.distributed.Client`, whose workers then do the work.
        device: a `jax.Device`, a list of them or a platform such as "cpu". By default, all of JAX's local devices.
        backend: "portable", the loop for any device, which accelerators use by default; "cpu", the default on a CPU;
            or "pallas", one kernel for an NVIDIA GPU, for policies that are elementwise arithmetic.
        progress: whether work that lasts over two seconds shows a progress bar.

    Returns:
        A dataset with `regret` (policy, instance, run, t), `pulls` (policy, instance, run, arm), what was recorded,
        and all that is needed to repeat the call.

    Example:
        >>> import imab_jax as imab
        >>> coins = imab.Sources([[0.7, 0.3], [0.85, 0.15]])
        >>> result = simulate(coins, imab.BiasUCB(), horizon=1000, runs=10, checkpoints=[10, 100])
        >>> dict(result.regret.sizes)
        {'policy': 1, 'instance': 1, 'run': 10, 't': 3}
    """
    request = Request.checked(instances, policies, horizon, runs, seed, checkpoints, record, skip_unfit)
    workers = choose_workers(executor, device, progress, backend)
    return carry_out(fitting.split(request), workers, store)


def choose_workers(executor: Any, device: Any, progress: bool, backend: str | None = None) -> Workers:
    if executor is None:
        return LocalWorkers(device, progress, backend)
    return ClusterWorkers(executor, device, progress, backend)


def carry_out(plan: Plan, workers: Workers, store_path: str | Path | None) -> xr.Dataset:
    """Play a request that has been checked and split."""
    collector = Collector(plan, workers.target.conditions)
    if store_path is None:
        work = {group: group.fresh_tiles(range(group.size), workers.job_size(plan, group)) for group in plan.programs}
        rounds = sum(group.size for group in work) * plan.request.horizon
        workers.play(plan, work, rounds, collector.add, with_states=())
        return _result(collector)

    if any(program.callbacks - {"debug_callback", "debug_print"} for program in plan.programs.values()):
        raise ValueError(
            "A store cannot tell when Python that is called back has changed. Remove the callback, or the store."
        )
    with Store.open(store_path, workers.target.conditions, collector) as store:

        def collect(group: Group, chunk: Chunk) -> None:
            collector.add(group, chunk)
            store.save(group, chunk)

        kept = {group for group, x in plan.programs.items() if is_worth_saving(x, plan.request.horizon)}
        widths = {group: workers.runs_in_a_tile(plan, group) for group in plan.programs}
        fresh_sizes = widths | {group: workers.job_size(plan, group) for group in widths.keys() - kept}
        work, rounds = store.resume(widths, fresh_sizes)
        workers.play(plan, work, rounds, collect, with_states=kept)
    return _result(collector)


def _result(collector: Collector) -> xr.Dataset:
    result = collector.dataset()
    fitting.blank_skipped(result, collector.request)
    for name, metric in collector.request.recorded.items():
        if isinstance(metric, Reward | SimpleRegret):
            result[name].attrs["units"] = result.attrs["units"]
    return result
