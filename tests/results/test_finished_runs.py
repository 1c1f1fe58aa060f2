"""`open_result` on a store. Never remake data/store_format_1, which version 0.2.0 wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import users
import xarray as xr

import imab_jax as imab

FORMAT_1 = Path(__file__).parents[1] / "data" / "store_format_1"
COINS = imab.Sources([[0.7, 0.3], [0.85, 0.15]])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_store_from_0_2_0_opens_whole_under_its_fingerprints():
    result = imab.open_result(FORMAT_1).squeeze("instance")
    assert (result.attrs["engine_version"], result["t"].values.tolist()) == (2, [5, 20, 50])
    coins, three = result.sel(policy="1697291306959824245"), result.sel(policy="-4775324973843553106")
    np.testing.assert_allclose(coins["regret"], [[0.37631] * 3] * 2 + [[0.37631, 0.37631, np.nan]], atol=1e-6)
    np.testing.assert_allclose(three["regret"][:, 0], [1.702665, 1.702665, 2.395812], atol=1e-6)
    assert coins["pulls"].values.tolist() == [[48, 2, 0], [48, 2, 0], [18, 2, 0]]
    assert three["pulls"].values.tolist() == [[2, 16, 2]] * 3


def test_a_store_from_0_2_0_is_neither_extended_nor_touched(tmp_path):
    before = contents(store := shutil.copytree(FORMAT_1, tmp_path / "store"))
    with pytest.raises(ValueError, match=r"engine_version 2, not 4.*open_result"):
        imab.simulate(COINS, imab.BiasUCB(), horizon=60, runs=3, store=store)
    assert contents(store) == before


@pytest.mark.long
def test_a_store_opens_with_its_labels_and_recordings_after_an_upgrade(tmp_path):
    instances = {"Forêt": COINS, "wide": imab.Sources([[0.5, 0.5], [0.2, 0.3, 0.5], [1.0]])}
    job = {"horizon": 30, "runs": 3, "seed": 5, "record": {"switches": users.Switches(), "counts": "counts"}}
    made = imab.simulate(instances, {"a": imab.Uniform(), "b": imab.Greedy()}, **job, store=tmp_path)
    manifest = tmp_path / "store.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"jax_version": "0.1", "device": "another"}))

    opened = imab.open_result(tmp_path)
    for name in ("regret", "pulls", "switches", "counts", "gap", "fingerprint"):
        xr.testing.assert_equal(opened[name], made[name])
    assert (opened.attrs["seed"], opened.attrs["device"]) == (5, "another")
    np.testing.assert_array_equal(imab.instance_of(opened, "Forêt").pmfs, COINS.pmfs)


def test_calls_with_other_seeds_and_sizes_are_kept_apart(tmp_path):
    first = imab.simulate(COINS, imab.Uniform(), horizon=30, runs=2, checkpoints=[], store=tmp_path)
    second = imab.simulate(COINS, imab.Uniform(), horizon=40, runs=3, checkpoints=[], seed=1, store=tmp_path)
    opened = imab.open_result(tmp_path).swap_dims(policy="seed")["regret"]
    np.testing.assert_array_equal(opened.sel(seed=0, t=30).values.ravel(), [*first["regret"].values.ravel(), np.nan])
    np.testing.assert_array_equal(opened.sel(seed=1, t=40).values.ravel(), second["regret"].values.ravel())
    assert opened.sel(seed=0, t=40).isnull().all()
