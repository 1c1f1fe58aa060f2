import errno
import json
import os

import numpy as np
import pytest
import xarray as xr

import imab_jax as imab
from imab_jax import files
from imab_jax.runner.store import Store

COINS = imab.Sources([[0.7, 0.3], [0.85, 0.15]])
WIDE = imab.families.dirichlet(5, 40, count=3)
SCALE = 1.0


class Scaled(imab.IndexPolicy):
    def index(self, arm, t):
        return arm.entropy + SCALE / arm.pulls


def small(store, **changes):
    return imab.simulate(
        **{"instances": COINS, "policies": imab.BiasUCB(), "horizon": 300, "runs": 70, "store": store, **changes}
    )


@pytest.mark.parametrize(
    ("instances", "policies"),
    [
        (WIDE, [imab.BiasUCB(), imab.EntropyKLUCB(), imab.BiasUCB(3)]),
        (WIDE, [imab.Batched(imab.EntropyKLUCB(), 0.1), imab.Batched(imab.EntropyKLUCB(), 0.2)]),
        (
            {str(i): imab.Rewards.table(np.random.default_rng(i).random((1000, 3))) for i in range(3)},
            [imab.Exp3(), imab.Thompson()],
        ),
    ],
    ids=["sources", "batched", "tables"],
)
@pytest.mark.long
def test_an_extended_sweep_computes_only_what_is_new_and_equals_a_fresh_one(instances, policies, tmp_path, played):
    imab.simulate({"renamed": instances["1"]}, policies[1:], horizon=333, runs=50, store=tmp_path)
    imab.simulate(instances["0"], policies[1], horizon=777, runs=3, store=tmp_path)
    extended = imab.simulate(instances, policies, horizon=1000, runs=70, store=tmp_path)
    assert sum(played) == 3 * len(policies) * 70 * 1000
    played.clear()
    xr.testing.assert_identical(imab.simulate(instances, policies, horizon=1000, runs=70, store=tmp_path), extended)
    assert not played
    xr.testing.assert_identical(imab.simulate(instances, policies, horizon=1000, runs=70), extended)


@pytest.mark.parametrize(
    ("change", "rounds"),
    [
        ({"seed": 1}, 70 * 300),
        ({"policies": imab.BiasUCB(2.2)}, 70 * 300),
        ({"policies": imab.EntropyUCB("plugin", "bias")}, 70 * 300),
        ({"instances": imab.Sources([[0.7, 0.3], [0.15, 0.85]])}, 70 * 300),
        ({"instances": imab.Sources([[0.7, 0.3], [0.85, 0.15, 0]])}, 70 * 300),
        ({"checkpoints": [7]}, 70 * 300),
        ({"horizon": 100}, 70 * 100),
        ({"checkpoints": [10], "runs": 5}, 0),
        ({"policies": [imab.BiasUCB()] * 2}, 0),
    ],
    ids=str,
)
@pytest.mark.long
def test_a_store_gives_only_the_work_that_was_asked_for(change, rounds, tmp_path, played):
    small(tmp_path)
    played.clear()
    stored = small(tmp_path, **change)
    assert sum(played) == rounds
    xr.testing.assert_identical(stored, small(None, **change))


@pytest.mark.long
def test_changed_code_is_new_work_even_in_a_global(tmp_path, played, monkeypatch):
    before = small(tmp_path, policies=Scaled())
    small(tmp_path, policies=Scaled())
    assert sum(played) == 70 * 300
    monkeypatch.setitem(globals(), "SCALE", 30.0)
    assert small(tmp_path, policies=Scaled())["regret"].mean() != before["regret"].mean()


def test_an_interrupted_tile_resumes_from_its_last_chunk(tmp_path, played, monkeypatch):
    save = Store.save

    def save_and_stop(self, group, chunk):
        save(self, group, chunk)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("imab_jax.runner.execution.tiles.CHUNK_SECONDS", 0)
        patch.setattr(Store, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            small(tmp_path, runs=10)
    assert 0 < sum(played) < 10 * 300
    resumed = small(tmp_path, runs=10)
    assert sum(played) == 10 * 300
    assert not list(tmp_path.glob("pieces/running*"))
    xr.testing.assert_identical(resumed, small(None, runs=10))


@pytest.mark.parametrize("horizon", [300, 400])
@pytest.mark.parametrize("damage", ["empty", "cut", "flipped early", "flipped late"])
def test_a_damaged_piece_still_gives_the_right_result(damage, horizon, tmp_path):
    small(tmp_path)
    (path,) = tmp_path.glob("pieces/*.npz")
    data = bytearray(path.read_bytes())
    if damage.startswith("flipped"):
        data[data.index(b"regret.npy" if "early" in damage else b"state_0.npy") + 300] ^= 1
    path.write_bytes({"empty": b"", "cut": data[: len(data) // 2]}.get(damage, data))
    xr.testing.assert_identical(small(tmp_path, horizon=horizon), small(None, horizon=horizon))


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, played, monkeypatch):
    def fill(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    small(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill)
        with pytest.raises(OSError, match=r"Cannot write .* No space left on device"):
            small(tmp_path, horizon=400)
    assert len(list(tmp_path.glob("pieces/*"))) == 1
    played.clear()
    small(tmp_path, horizon=400)
    assert sum(played) == 70 * 100


@pytest.mark.parametrize("key", ["format_version", "engine_version", "jax_version", "device"])
def test_a_store_from_other_conditions_is_refused(key, tmp_path):
    small(tmp_path)
    manifest = tmp_path / "store.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), key: "other"}))
    with pytest.raises(ValueError, match=f"made with {key} other, not"):
        small(tmp_path)


def test_a_store_serves_one_call_at_a_time(tmp_path):
    with files.claimed(tmp_path), pytest.raises(ValueError, match="Another sweep is using"):
        small(tmp_path)
    with pytest.raises(TypeError, match="path of a folder"):
        small(True)


def test_short_runs_with_large_tables_are_saved_without_them_and_can_still_be_extended(tmp_path, played):
    job = {"instances": imab.families.dirichlet(5, 2000), "runs": 600}
    small(tmp_path, **job, horizon=20)
    assert sum(path.stat().st_size for path in tmp_path.glob("pieces/*")) < 600 * 2000
    played.clear()
    small(tmp_path, **job, horizon=20)
    assert not played
    xr.testing.assert_identical(small(tmp_path, **job, horizon=50), small(None, **job, horizon=50))
