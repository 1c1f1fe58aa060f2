"""The result, a plain `xarray.Dataset`: how it is labelled, and ways into it. docs/results.md describes its format."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

import imab_jax
from imab_jax import checks
from imab_jax.core.component import is_built_in, is_ours
from imab_jax.core.protocols import Environment, Policy
from imab_jax.environments.base import Floats, Instance, Variables
from imab_jax.results import catalogue, parameters, reshaping
from imab_jax.version import __version__

FORMAT_VERSION = 1
RUN_DIMENSIONS = ("policy", "instance", "run")
RESERVED_NAMES = frozenset([*RUN_DIMENSIONS, "t", "arm", "regret", "pulls", "gap", "stopping_time", "answer"])
"""Those that a recorded variable may never take."""
_LONGEST_INDEX = 2**20


def header(
    policies: Mapping[str, Policy],
    instances: Mapping[str, Environment],
    gaps: Sequence[Floats | None],
    fingerprints: NDArray[np.int64],
    attributes: Mapping[str, Any],
) -> xr.Dataset:
    """A result with no runs yet: what was played, and under what conditions."""
    units = " or ".join(sorted({instance.units for instance in instances.values()}))
    variables = stacked([_variables_of(*pair, own) for pair, own in zip(instances.items(), gaps, strict=True)])
    coordinates: dict[str, Any] = {
        "policy": list(policies),
        "instance": list(map(str, instances)),
        "policy_settings": ("policy", list(map(catalogue.to_json, policies.values()))),
        "instance_kind": ("instance", list(map(catalogue.name_of, instances.values()))),
    }
    versions = {"format_version": FORMAT_VERSION, "imab_jax_version": __version__}
    described: dict[str, Any] = {**variables, "fingerprint": (RUN_DIMENSIONS[:2], fingerprints)}
    if "gap" in variables:
        coordinates["arm"] = np.arange(variables["gap"][1].shape[1])
        described["gap"] += ({"units": units},)
    return xr.Dataset(described, coordinates, {**versions, **attributes, "units": units})


def _variables_of(label: str, instance: Environment, gaps: Floats | None) -> Variables:
    own = parameters.of_instance(label, instance)
    variables = {"instance_units": _text(instance.units), "instance_parameters": _text(json.dumps(own))}
    if (arms := instance.spec().arms) is not None:
        variables["gap"] = ("arm",), np.full(arms, np.nan) if gaps is None else gaps
        variables |= {"arm_count": ((), np.array(arms))} if gaps is None else {}
    if isinstance(instance, Instance) and is_built_in(instance):
        return variables | instance.to_arrays() | instance.labels()
    return variables | {"instance_settings": _text(catalogue.to_json(instance))}


def _text(text: str) -> tuple[tuple[str, ...], NDArray[Any]]:
    return (), np.array(text, object)


def stacked(instances: Sequence[Variables]) -> Variables:
    """Each instance's variables along a new first axis, padded where an instance is smaller or of another kind."""
    sizes: dict[str, int] = {}
    for dimensions, array in (variable for variables in instances for variable in variables.values()):
        sizes |= {name: max(size, sizes.get(name, 0)) for name, size in zip(dimensions, array.shape, strict=True)}

    joined: Variables = {}
    for position, variables in enumerate(instances):
        for name, (dimensions, array) in variables.items():
            if name not in joined:
                shape = (len(instances), *(sizes[dimension] for dimension in dimensions))
                blank = "" if array.dtype == object else np.nan if name == "gap" else 0
                joined[name] = ("instance", *dimensions), np.full(shape, blank, array.dtype)
            # With the ellipsis, a 0-d array of text gives its text, and is not itself stored as an object.
            place: Any = (position, *map(slice, array.shape), ...)
            joined[name][1][place] = array
    return joined


def with_runs(result: xr.Dataset, variables: Variables, runs: NDArray[np.int64], t: NDArray[np.int64]) -> xr.Dataset:
    """A header, with the variables that have a value for each run. Their dimensions are those after `run`."""
    sizes: dict[Any, int] = dict(result.sizes)
    for dimensions, array in variables.values():
        sizes |= {name: max(size, sizes.get(name, 0)) for name, size in zip(dimensions, array.shape[3:], strict=True)}
    described, result = {}, result.set_coords(result.keys() & {"instance_units"})
    for key, variable in result.data_vars.variables.items():
        missing = [(0, sizes[dimension] - size) for dimension, size in variable.sizes.items()]
        blank: Any = "" if variable.dtype == object else 0
        values = np.pad(variable.values, missing, constant_values=blank) if np.any(missing) else variable.values
        # So that `with_all_dimensions` and `stored_instance` know it after xarray has reshaped it.
        mark = {
            "describes": " ".join(map(str, variable.dims)),
            **({"is_whole": 1} if variable.dtype.kind == "i" else {}),
        }
        described[key] = variable.dims, values, variable.attrs | (mark if "policy" not in variable.dims else {})

    added = {}
    for name, (dimensions, array) in variables.items():
        missing = [(0, sizes[dimension] - size) for dimension, size in zip(dimensions, array.shape[3:], strict=True)]
        array = np.pad(array, [(0, 0)] * 3 + missing) if np.any(missing) else array
        attributes = {"units": result.attrs["units"]} if name == "regret" else {}
        if name not in ("regret", "pulls"):  # So that `with_all_dimensions` knows it after a selection.
            attributes = {"kept": "at checkpoints" if "t" in dimensions else "at the end"}
        added[name] = (*RUN_DIMENSIONS, *dimensions), array, attributes
    coordinates = {**result.coords.variables, "run": runs, "t": t}
    # `xr.concat` can pad a dimension only if it has an index.
    coordinates |= {x: np.arange(size) for x, size in sizes.items() if x not in coordinates and size <= _LONGEST_INDEX}
    return parameters.with_parameters(xr.Dataset({**added, **described}, coordinates, result.attrs))


def with_all_dimensions(result: xr.Dataset) -> xr.Dataset:
    """A result with its usual dimensions and coordinates, whichever of xarray's operations it has been through."""
    if isinstance(result, xr.DataArray) and result.name == "regret":
        result = result.to_dataset()
    if not isinstance(result, xr.Dataset) or "regret" not in result.variables:
        got = "one with no `regret`" if isinstance(result, xr.Dataset) else type(result).__name__
        raise TypeError(f"Expected the Dataset that simulate returns, but got {got}.")
    return parameters.with_parameters(reshaping.restored(result))


def with_each_run(result: xr.Dataset, purpose: str) -> xr.Dataset:
    """As `with_all_dimensions`, for what cannot be worked out once the runs have been reduced."""
    result = with_all_dimensions(result)
    if result["run"].values[0] == reshaping.NO_RUN:
        raise ValueError(f"{purpose} needs the runs themselves. Pass the result without reducing over `run`.")
    return result


def was_played(result: xr.Dataset) -> NDArray[np.bool_]:
    """[policies, instances]. A pair that was skipped, or that only another of some joined results had, is all NaN."""
    regret = result["regret"].values
    return ~np.isnan(np.fmax.reduce(regret, axis=(2, 3)))


def has_every_arm(result: xr.Dataset) -> bool:
    """Whether no arm has been selected away."""
    if "arms" not in result.coords:
        return True
    return not (result["arms"] > result.sizes.get("arm", 0)).any()


def best_arms(result: xr.Dataset) -> xr.DataArray | None:
    """[instances, arms]: 1 for a best arm, 0 for any other, and NaN throughout where the gaps change or are unknown."""
    if "gap" not in result or "arm" not in result.dims or not has_every_arm(result):
        return None
    return (result["gap"] == result["gap"].min("arm")).where(result["gap"].notnull().any("arm"))


def label_in(result: xr.Dataset, dimension: str, label: str | None) -> str:
    """A label of the result's policies or instances. None stands for the only one."""
    labels = result[dimension].values.tolist()
    label = labels[0] if label is None and len(labels) == 1 else label
    checks.one_of(dimension, label, labels)
    return str(label)


def stored_instance(result: xr.Dataset, label: str) -> Instance | None:
    """The instance with this label, or None if the result does not hold all that it takes."""
    result = with_all_dimensions(result)
    return stored_instances(result)(result.indexes["instance"].get_loc(label_in(result, "instance", label)))


def stored_instances(result: xr.Dataset) -> Callable[[int], Instance | None]:
    """`stored_instance` by position, for a result that has all its dimensions. Each is made once, when asked for."""
    is_described: Any = was_played(result).any(axis=0) & ("instance_kind" in result.coords and has_every_arm(result))
    described = {
        str(name): reshaping.without(x, ("policy", "run", "t")).transpose(
            *x.attrs.get("describes", "instance arm").split(), ..., missing_dims="ignore"
        )
        for name, x in result.data_vars.variables.items()
        if reshaping.describes_instances(name, x) and "instance" in x.dims
    }

    @functools.cache
    def at(position: int) -> Instance | None:
        if not is_described[position] or (kind := _instance_class(result["instance_kind"].values[position])) is None:
            return None
        arms = np.nan_to_num(result["arms"].values[position]) if "arms" in result.coords else 0
        own = {"instance": position, "arm": slice(int(arms))}
        arrays = {name: _as_made(name, x.isel(own, missing_dims="ignore")) for name, x in described.items()}
        try:
            return None if arrays.get("instance_settings") else kind.from_arrays(arrays)
        except KeyError:  # The user has dropped a variable.
            return None
        except ValueError as error:
            raise ValueError(
                f"The laws of {str(result['instance'].values[position])!r} have been changed in this result: {error} "
                "Do arithmetic on result.regret alone, or pass bits=True."
            ) from error

    return at


def _as_made(name: str, variable: xr.Variable) -> NDArray[Any]:
    """Joining or masking results pads them with NaN, which also turns whole numbers into floats."""
    if variable.dtype.kind not in "fO" or name == "gap":
        return variable.values
    values = variable.fillna("" if variable.dtype == object else 0).values
    is_whole = "is_whole" in variable.attrs or name == "alphabet_size"
    return np.asarray(values, np.int64 if is_whole else values.dtype)


def _instance_class(name: str) -> type[Instance] | None:
    """One of our own. Opening a result must never import code that it names."""
    getattr(imab_jax, name if name in dir(imab_jax) else "Sources")  # This imports its module.
    kinds: list[type[Instance]] = [Instance]  # type: ignore[type-abstract]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return next((kind for kind in kinds if kind.__name__ == name and is_ours(kind)), None)


def _from_settings(result: xr.Dataset, label: str) -> Environment | None:
    """A built-in environment that the result describes by its settings, if it holds them all."""
    text: Any = with_all_dimensions(result).sel(instance=label).get("instance_settings")
    if text is None or not isinstance(text := text.values.flat[0], str) or not text:
        return None
    described = json.loads(text)
    kind, settings = catalogue.built_in(Environment).get(described["name"]), described["settings"]
    # Text stands for a function, which must never be imported, or for an array too long to list.
    return (
        None if kind is None or any(isinstance(x, str) for x in settings.values()) else catalogue.make(kind, settings)
    )


def instance_of(result: xr.Dataset, label: str) -> Environment:
    """The instance with this label, made again from a result."""
    if (instance := stored_instance(result, label) or _from_settings(result, label)) is None:
        raise ValueError(f"A result does not hold the code of the environment {label!r}. Use that object itself.")
    return instance
