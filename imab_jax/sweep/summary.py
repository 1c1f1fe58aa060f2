"""A table of a result's main figures."""

import numpy as np
import pandas as pd
import xarray as xr

from imab_jax.sweep.result import with_all_dimensions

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
