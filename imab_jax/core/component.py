"""What policies, environments and metrics share: immutable settings, of which the numeric ones are traced."""

import dataclasses
import inspect
import sys
from numbers import Real
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

_REAL_TYPES = (float, float | None, "float", "float | None")


class Component(eqx.Module):
    """Annotated class attributes are settings."""

    # Equinox would wrap each method in a new module whenever it is called, which slows a sweep of many instances.
    __getattribute__ = object.__getattribute__

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # JAX cannot trace a str or bool setting, so make it static.
        for name, annotation in inspect.get_annotations(cls).items():
            default = vars(cls).get(name, dataclasses.MISSING)
            if annotation in (str, bool, "str", "bool") and not isinstance(default, dataclasses.Field):
                setattr(cls, name, eqx.field(static=True, default=default))

    def __check_init__(self) -> None:
        # c=1 and c=1.0 are one setting: they must give the same results and share one compilation.
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type in _REAL_TYPES and isinstance(value, Real) and not isinstance(value, bool):
                object.__setattr__(self, field.name, float(value))

    def settings(self) -> dict[str, Any]:
        """The arguments that would make this again."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}

    def with_array_settings(self, real: DTypeLike = np.float32) -> Self:
        """A copy whose numeric settings are arrays of fixed types, however they were typed and whatever JAX's mode."""

        def convert(path: tuple[object, ...], value: Any) -> Any:
            array = value if isinstance(value, jax.Array) else np.asarray(value)
            if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
                return array
            if array.dtype.kind not in "biuf":
                raise TypeError(
                    f"{type(self).__name__}{jax.tree_util.keystr(path)} must be a number, but got {value!r}. "
                    "Declare any other kind of setting with equinox.field(static=True)."
                )
            if array.dtype.kind != "f" and array.dtype.itemsize <= 4:
                return array
            # A whole number of 2³¹ or more would wrap round as an int32.
            is_real = array.dtype.kind == "f" or (isinstance(array, np.ndarray) and np.any(np.abs(array) >= 2**31))
            return array.astype(real if is_real else np.int32, copy=False)

        return jax.tree.map_with_path(convert, self)

    def __str__(self) -> str:
        """The name, with the settings that differ from their defaults."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        changed = [
            f"{name}={getattr(value, '__name__', value)}"
            for name, value in self.settings().items()
            if not (isinstance(value, str | float | int | None) and value == defaults.get(name))
        ]
        return type(self).__name__ + (f"({', '.join(changed)})" if changed else "")


def is_ours(kind: type) -> bool:
    """Whether this package defines a class."""
    return (
        kind.__module__.startswith("imab_jax.") and getattr(sys.modules[kind.__module__], kind.__name__, None) is kind
    )


def is_built_in(value: object) -> bool:
    """Whether no user's code is involved. Ours is tested and has a version, so it needs no checks and no digest."""
    if isinstance(value, eqx.Module):
        return is_ours(type(value)) and all(
            is_built_in(getattr(value, field.name)) for field in dataclasses.fields(value)
        )
    if isinstance(value, tuple | list | dict):
        return all(map(is_built_in, value.values() if isinstance(value, dict) else value))
    return not callable(value)
