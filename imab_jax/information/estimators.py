"""Estimators of entropy from counts."""

from collections.abc import Callable

from jax import Array

from imab_jax.information.arm import Arm

ESTIMATORS: dict[str, Callable[[Arm], Array]] = {
    "plugin": lambda arm: arm.entropy,
    "bias_corrected": lambda arm: arm.entropy + arm.bias(),
}
