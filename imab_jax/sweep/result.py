"""The result: a plain `xarray.Dataset`, built from tiles and read back."""

import json
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from imab_jax import checks
from imab_jax.instances.base import Instance
from imab_jax.instances.sources import Sources
from imab_jax.policies.base import Policy
from imab_jax.sweep.request import Request
from imab_jax.sweep.tiles import Reading, Tile
from imab_jax.version import ENGINE_VERSION, __version__

FORMAT_VERSION = 1
_DIMENSIONS = {"regret": ("policy", "instance", "run", "t"), "pulls": ("policy", "instance", "run", "arm")}
_KINDS: dict[str, type[Instance]] = {kind.__name__: kind for kind in [Sources]}


def _stacked(arrays: Sequence[NDArray[Any] | None], fill: float = 0) -> NDArray[Any]:
    """Arrays of different shapes, padded to the largest. None stands for one that is all padding."""
    present = [array for array in arrays if array is not None]
    stack = np.full((len(arrays), *np.max([array.shape for array in present], axis=0)), fill, present[0].dtype)
    for padded, array in zip(stack, arrays, strict=True):
        if array is not None:
            padded[tuple(map(slice, array.shape))] = array
    return stack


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
        self.gaps = _stacked([instance.gaps for instance in request.instances.values()], np.nan)

    def add(self, tile: Tile, reading: Reading) -> None:
        arms = reading.pulls.shape[1]
        # One arm at a time, because the order of NumPy's own sum depends on the shape, and with it the last bit.
        regret = np.zeros(reading.pulls[:, 0].shape)
        for arm, gaps in enumerate(self.gaps[tile.instance, :arms].T):
            regret += reading.pulls[:, arm] * gaps
        self.regret[*tile, reading.checkpoints] = regret.T
        if reading.checkpoints.stop == len(self.request.checkpoints):
            self.pulls[*tile, :arms] = reading.pulls[-1].T

    def dataset(self, device: Any) -> xr.Dataset:
        request = self.request
        instances = list(request.instances.values())
        units = " or ".join(sorted({instance.units for instance in instances}))
        variables: dict[str, Any] = {
            "regret": (_DIMENSIONS["regret"], self.regret, {"units": units}),
            "pulls": (_DIMENSIONS["pulls"], self.pulls),
            "gap": (("instance", "arm"), self.gaps, {"units": units}),
        }
        for name, (dimensions, stack) in _instance_variables(instances).items():
            variables[name] = (("instance", *dimensions), stack)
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


def _instance_variables(instances: list[Instance]) -> dict[str, tuple[tuple[str, ...], NDArray[Any]]]:
    described = [instance.to_arrays() for instance in instances]
    dimensions = {name: value[0] for arrays in described for name, value in arrays.items()}
    return {
        name: (dims, _stacked([arrays[name][1] if name in arrays else None for arrays in described]))
        for name, dims in dimensions.items()
    }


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
