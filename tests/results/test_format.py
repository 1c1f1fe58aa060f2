"""What a release stored must open, whole, in every later release. Never remake the files in data/."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import imab_jax as imab
from imab_jax.results.catalogue import rebuild
from imab_jax.version import ENGINE_VERSION

FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1.nc"
MEANS = {
    "sources": [0.610864, 1.039721],
    "seen": [0.325083, 0.693147],
    "bernoulli": [0.2, 0.5, 0.6],
    "beta": [0.25, 0.5],
    "finite": [0.375, 0.25],
    "table": [0.25, 0.625],
}


def test_format_1_opens_whole():
    result = imab.open_result(FORMAT_1)
    assert dict(result["regret"].sizes) == {"policy": 2, "instance": 6, "run": 3, "t": 3}
    assert result["t"].values.tolist() == [1, 10, 20]
    assert (result.attrs["seed"], result.attrs["horizon"], result.attrs["engine_version"]) == (11, 20, 1)
    totals = [[18.011972, 15.458697, 15.4, 10.5, 6.375, 24.5], [3.430852, 8.097413, 8.6, 2.5, 1.875, 8.0]]
    np.testing.assert_allclose(result["regret"].sum(["run", "t"]), totals, atol=1e-6)
    assert result["pulls"][..., 0].sum("run").values.tolist() == [[27, 27, 20, 27, 27, 27], [3, 10, 3, 4, 53, 3]]
    assert [rebuild(json.loads(text)) for text in result["policy_settings"].values] == [imab.Uniform(), imab.Greedy()]
    for label, means in MEANS.items():
        np.testing.assert_allclose(imab.instance_of(result, label).means, means, atol=1e-6)
    assert len(imab.summary(result)) == 12
    assert len(imab.plot.panels(result).axes) == 6


def test_format_1_with_names_opens_whole():
    result = imab.open_result(FORMAT_1.with_name("format_1_names.nc"))
    named, plain = (imab.instance_of(result, label) for label in ("named", "plain"))
    assert (named.names, named.symbol_names, plain.names) == (("Forêt", "02"), ("NA", "oak"), None)
    assert named.pmfs.tolist() == [[0.75, 0.25], [0.5, 0.5]]
    assert rebuild(json.loads(result["policy_settings"].item())) == imab.BiasUCB(scale=0.5)
    assert result["pulls"].sum().item() == 2 * 2 * 10


@pytest.mark.long
def test_plain_xarray_opens_it_without_this_package():
    script = "import sys, xarray; assert xarray.load_dataset(sys.argv[1]).regret.sel(policy='Greedy').size == 54"
    subprocess.run([sys.executable, "-c", f"{script}; assert 'imab_jax' not in sys.modules", FORMAT_1], check=True)


def test_a_later_format_is_refused(tmp_path):
    xr.load_dataset(FORMAT_1).assign_attrs(format_version=99).to_netcdf(tmp_path / "result.nc")
    with pytest.raises(ValueError, match="has format 99"):
        imab.open_result(tmp_path)


def test_seeded_results_change_only_with_the_engines_version():
    sources = imab.Sources([[0.7, 0.3], [0.5, 0.25, 0.25], [0.4, 0.3, 0.2, 0.1]])
    pulls = imab.simulate(sources, [imab.BiasUCB(), imab.Uniform()], horizon=100, runs=2)["pulls"]
    assert (ENGINE_VERSION, pulls.values.ravel().tolist()) == (4, [2, 45, 53, 2, 38, 60, 36, 28, 36, 34, 34, 32])
