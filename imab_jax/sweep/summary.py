"""Tables of a result's main figures."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from imab_jax import checks
from imab_jax.sweep.result import label_in, with_all_dimensions

_QUANTILES = {"q05": 0.05, "median": 0.5, "q95": 0.95, "q99": 0.99}


def summary(result: xr.Dataset) -> pd.DataFrame:
    """Regret at the last checkpoint, with a row for each policy and instance.

    The columns are the `mean` over runs, its `standard_error` (NaN for one run), the quantiles `q05`, `median`,
    `q95` and `q99`, and `best_arm_share`: the share of all pulls up to the horizon that went to a best arm.
    """
    result = with_all_dimensions(result)
    final, pulls = result["regret"].values[..., -1], result["pulls"].sum("run")
    runs = final.shape[-1]
    columns = {
        "mean": final.mean(axis=-1),
        "standard_error": final.std(axis=-1, ddof=1) / np.sqrt(runs) if runs > 1 else final[..., 0] * np.nan,
        **dict(zip(_QUANTILES, np.quantile(final, list(_QUANTILES.values()), axis=-1), strict=True)),
        "best_arm_share": (pulls.where(result["gap"] == 0).sum("arm") / pulls.sum("arm")).values,
    }
    rows = pd.MultiIndex.from_product(
        [result["policy"].values, result["instance"].values], names=["policy", "instance"]
    )
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, rows)


def compare(result: xr.Dataset, first: str, second: str, confidence: float = 0.95) -> pd.DataFrame:
    """The paired difference in regret at the last checkpoint, `first` less `second`, with a row for each instance.

    The columns are the mean `difference`, its `standard_error`, Student's confidence interval from `low` to `high`,
    and `first_wins`: the share of runs in which `first` has the lower regret. The interval assumes enough runs to
    have seen the tail of the differences.
    """
    result = with_all_dimensions(result)
    if not 0 < checks.real_number("confidence", confidence) < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, but got {confidence}.")
    if (runs := result.sizes["run"]) < 2:
        raise ValueError("A confidence interval needs at least 2 runs, but the result has 1.")
    one, other = (result["regret"].sel(policy=label_in(result, "policy", x)).values[..., -1] for x in (first, second))
    mean, error = np.mean(one - other, axis=-1), np.std(one - other, axis=-1, ddof=1) / np.sqrt(runs)
    reach = stdtrit(runs - 1, (1 + confidence) / 2) * error
    columns = {"difference": mean, "standard_error": error, "low": mean - reach, "high": mean + reach}
    return pd.DataFrame({**columns, "first_wins": np.mean(one < other, axis=-1)}, result.indexes["instance"])
