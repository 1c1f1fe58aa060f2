"""The result: a plain `xarray.Dataset`, built from tiles and read back."""

import json
from typing import Any

import jax
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from imab_jax import checks
from imab_jax.instances.base import Instance, Variables
from imab_jax.instances.reward_laws import UNIT
from imab_jax.instances.rewards import BetaRewards, FiniteRewards, RewardTable, SeenSources
from imab_jax.instances.sources import Sources
from imab_jax.policies.base import Policy
from imab_jax.sweep.request import Request
from imab_jax.sweep.tiles import Reading, Tile
from imab_jax.version import ENGINE_VERSION, __version__

FORMAT_VERSION = 1
_DIMENSIONS = {"regret": ("policy", "instance", "run", "t"), "pulls": ("policy", "instance", "run", "arm")}
_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in [Sources, FiniteRewards, SeenSources, BetaRewards, RewardTable]
}


def _settings_of(value: Any) -> Any:
    """What JSON should hold for a value that it has no form for."""
    if isinstance(value, Policy):
        return {"name": type(value).__name__, "settings": value.settings()}
    return value.tolist() if hasattr(value, "tolist") else repr(value)


class Recorder:
    """Collects the readings of tiles, which may come from several threads, since no two tiles share a run."""

    def __init__(self, request: Request) -> None:
        self.request = request
        shape = (len(request.policies), len(request.instances), request.runs)
        self.regret = np.empty((*shape, len(request.checkpoints)))
        self.pulls = np.zeros((*shape, request.most_arms), np.int64)
        self.gaps = np.full((len(request.instances), request.most_arms), np.nan)
        for row, instance in zip(self.gaps, request.instances.values(), strict=True):
            row[: instance.arms] = instance.gaps_until(request.horizon)
        self.best_in_hindsight = {
            position: instance.totals(request.checkpoints).max(axis=0)
            for position, instance in enumerate(request.instances.values())
            if isinstance(instance, RewardTable)
        }

    def add(self, tile: Tile, reading: Reading) -> None:
        self.regret[*tile, reading.checkpoints] = self._regret(tile, reading).T
        if reading.checkpoints.stop == len(self.request.checkpoints):
            self.pulls[*tile, : reading.pulls.shape[1]] = reading.pulls[-1].T

    def _regret(self, tile: Tile, reading: Reading) -> NDArray[np.float64]:
        if reading.earned is not None:
            best = np.column_stack([self.best_in_hindsight[i][reading.checkpoints] for i in tile.instance])
            return (best - reading.earned) / UNIT
        # One arm at a time, because the order of NumPy's own sum depends on the shape, and with it the last bit.
        regret = np.zeros(reading.pulls[:, 0].shape)
        for arm, gaps in enumerate(self.gaps[tile.instance, : reading.pulls.shape[1]].T):
            regret += reading.pulls[:, arm] * gaps
        return regret

    def dataset(self, device: Any) -> xr.Dataset:
        request = self.request
        instances = list(request.instances.values())
        units = " or ".join(sorted({instance.units for instance in instances}))
        variables: dict[str, Any] = {
            "regret": (_DIMENSIONS["regret"], self.regret, {"units": units}),
            "pulls": (_DIMENSIONS["pulls"], self.pulls),
            "gap": (("instance", "arm"), self.gaps, {"units": units}),
            **_instance_variables(instances),
        }
        coordinates = {
            "policy": list(request.policies),
            "instance": list(request.instances),
            "run": np.arange(request.runs),
            "t": request.checkpoints,
            "arm": np.arange(request.most_arms),
            "policy_settings": ("policy", [json.dumps(p, default=_settings_of) for p in request.policies.values()]),
            "instance_kind": ("instance", [type(instance).__name__ for instance in instances]),
        }
        attributes = {
            "format_version": FORMAT_VERSION,
            "horizon": request.horizon,
            "seed": request.seed,
            "units": units,
            "imab_jax_version": __version__,
            "engine_version": ENGINE_VERSION,
            "jax_version": jax.__version__,
            "device": device.device_kind,
        }
        return xr.Dataset(variables, coordinates, attributes)


def _instance_variables(instances: list[Instance]) -> Variables:
    """Each instance's variables along a new first axis, with zeros where an instance is smaller or of another kind."""
    described = [instance.to_arrays() for instance in instances]
    sizes: dict[str, int] = {}
    for dimensions, array in (variable for variables in described for variable in variables.values()):
        sizes |= {name: max(size, sizes.get(name, 0)) for name, size in zip(dimensions, array.shape, strict=True)}
    sizes["arm"] = max(instance.arms for instance in instances)

    stacked: Variables = {}
    for position, variables in enumerate(described):
        for name, (dimensions, array) in variables.items():
            if name not in stacked:
                shape = (len(instances), *(sizes[dimension] for dimension in dimensions))
                stacked[name] = ("instance", *dimensions), np.zeros(shape, array.dtype)
            stacked[name][1][position, ...][tuple(map(slice, array.shape))] = array
    return stacked


def with_all_dimensions(result: xr.Dataset) -> xr.Dataset:
    """A result, with any dimension that `sel` or `isel` dropped put back at length 1."""
    if not isinstance(result, xr.Dataset) or not {"regret", "pulls", "gap"} <= set(result.variables):
        raise TypeError(f"Expected the Dataset that simulate returns, but got {type(result).__name__}.")
    for dimension in ("policy", "instance", "run", "t"):
        if dimension not in result.dims:
            having = [name for name in result if dimension == "instance" or dimension in _DIMENSIONS.get(str(name), ())]
            label = result[dimension].values[None]
            result = result.drop_vars(dimension)
            result = result.assign({name: result[name].expand_dims({dimension: label}) for name in having})
    return result.transpose("policy", "instance", "run", ...)


def instance_of(result: xr.Dataset, label: str) -> Instance:
    """The instance with this label, made again from a result."""
    result = with_all_dimensions(result)
    checks.one_of("The instance", label, result["instance"].values.tolist())
    chosen = result.sel(instance=label)
    chosen = chosen.isel(arm=chosen["gap"].notnull().values)
    return _KINDS[chosen["instance_kind"].item()].from_arrays({str(name): chosen[name].values for name in chosen})
