"""The instances that several scripts share."""

import numpy as np

import imab_jax as imab


def zipf(symbols: int, exponents: list[float]) -> imab.Sources:
    """An arm for each exponent, with p(x) ∝ x^−exponent."""
    weights = np.arange(1.0, symbols + 1) ** -np.array(exponents)[:, None]
    return imab.Sources(weights / weights.sum(axis=1, keepdims=True))


def dirichlet(symbols: int, concentrations: list[float], seed: int = 0) -> imab.Sources:
    """An arm drawn from the symmetric Dirichlet law of each concentration."""
    rng = np.random.default_rng(seed)
    return imab.Sources([rng.dirichlet(np.full(symbols, concentration)) for concentration in concentrations])


def coins(*shares: float) -> imab.Sources:
    return imab.Sources([[1 - share, share] for share in shares])


ZIPF_64 = zipf(64, [0.8, 0.9, 1.0, 1.1, 1.2])
NEAR_UNIFORM_32 = dirichlet(32, [40, 10, 4])
