import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from store_support import SERIES, assert_same_forecasts, every_model, need_extras, nights, part, rows
from support import HERE, ROOT, seasonal_series

import lagwise as lw
from lagwise.models.registry import model_classes, parse_model
from lagwise.workflow.store import file as store_file
from lagwise.workflow.store.columns import save_fit

KEPT = sorted((HERE / "stores").glob("version-*/*.lagwise"))
RELEASED = HERE / "stores" / "version-1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fits[1].lagwise"


@pytest.fixture
def saved(path):
    lw.fit(part(0, 60), lw.AutoETS()).save(path)
    return path


def assert_same_fit(one, other, horizon=5, X=None):
    assert (type(one), one.model, one.summary()) == (type(other), other.model, other.summary())
    if isinstance(one.model, lw.VAR):
        one, other = one.system, other.system
    assert_frame_equal(one.forecast(horizon, X).to_frame(), other.forecast(horizon, X).to_frame(), check_exact=True)
    assert_array_equal(one.simulate(horizon, X, paths=8), other.simulate(horizon, X, paths=8))


@pytest.mark.parametrize("model", every_model(), ids=repr)
def test_every_model_loads_bit_for_bit_and_goes_on(model, path):
    need_extras(model)
    fits = lw.fit(pl.concat([part(0, 60), rows({"failed": [np.inf]})]), model)
    fits.save(path)
    loaded = lw.load(path)
    assert_same_forecasts(loaded, fits)
    assert_frame_equal(loaded.summary(), fits.summary(), check_exact=True)

    at_once, first = loaded.update(part(60, 63)), fits.update(part(60, 61))
    second = first.update(part(61, 63))
    assert_same_forecasts(at_once, second)
    assert_same_forecasts(at_once.update(part(58, 63)), at_once)
    assert_frame_equal(at_once.anomalies, pl.concat([first.anomalies, second.anomalies]).sort("id", "month"))
    promised = fits.forecast(1, levels=99).drop_nulls("forecast")["forecast", "lo_99", "hi_99"]
    assert_allclose(first.anomalies["expected", "lo_99", "hi_99"].to_numpy(), promised.to_numpy(), rtol=1e-6)
    assert at_once.refit().forecast(1)["forecast"].is_finite().to_list() == [True, True, True, None]
    assert at_once.refit(drifted=True).changes.refitted in range(5)

    fits["b"].save(path)
    assert_same_fit(lw.load(path), fits["b"])


def header_of(store):
    return json.loads(pl.read_parquet_metadata(store)["lagwise"])


def is_current(store):
    """Whether this release can use its estimates."""
    header = header_of(store)
    return header.get("learnt", "") == parse_model(header["model"]).learnt_version


def test_the_released_stores_are_as_they_were_released():
    digest = hashlib.sha256()
    for file in sorted(RELEASED.glob("[!.]*")):
        digest.update(file.name.encode() + file.read_bytes())
    assert digest.hexdigest() == "2860bce16e2e0dbc1c948642eac5f3b49ac505aeaec9b659e5e69e268ca69230", (
        "Never rewrite them."
    )


@pytest.mark.parametrize("store", [store for store in KEPT if not is_current(store)], ids=lambda store: store.stem)
def test_an_outdated_store_is_fitted_again_from_its_whole_history(store):
    before = store.read_bytes()
    with pytest.warns(UserWarning, match="fitted again"):
        fits = lw.load(store)
    assert fits.model == parse_model(header_of(store)["model"])
    assert_same_forecasts(fits, lw.fit(rows({name: SERIES[name][:48] for name in "ab"}), fits.model))
    assert store.read_bytes() == before


@pytest.mark.parametrize("store", list(filter(is_current, KEPT)), ids=lambda store: f"{store.parent.name}/{store.stem}")
def test_the_stores_of_every_format_version_still_open(store):
    fits, expected = lw.load(store), json.loads(store.with_suffix(".json").read_text())
    need_extras(fits.model)
    future = expected.pop("future")
    table = fits.forecast(3, future and pl.DataFrame(future))
    table = table.to_frame() if isinstance(fits, lw.Fit) else table
    for column, values in expected.items():
        assert_allclose(table[column], values, rtol=1e-4 if isinstance(fits.model, lw.LSTM) else 1e-8)


def test_every_model_has_a_kept_store():
    """Any version will do for one that reads learnt constants, since its estimates do not outlast them."""
    headers = [(header["version"], parse_model(header["model"])) for header in map(header_of, KEPT)]
    kept = {type(model) for version, model in headers if version == store_file.VERSION or model.learnt_version}
    models = {cls for cls in model_classes().values() if cls.__module__.startswith("lagwise.")}
    assert kept == models, "Run tests/stores/make.py."


def test_a_kept_store_goes_on_with_its_open_period_and_its_last_scores():
    fits = lw.load(HERE / "stores/version-2/open-period.lagwise")
    assert fits.update(nights(73, 79)).anomalies["value"].to_list() == [sum(range(70, 77))]
    assert fits.update(nights(79, 84))["y"].y[-1] == sum(range(77, 84))


def test_parts_are_stored_under_their_names(path):
    lw.fit(part(0, 30), lw.Log(lw.Naive())).save(path)
    assert pq.read_table(path)["fit.model.label"].to_pylist() == ["Naive"] * 3


def test_single_fits_keep_their_dates_regressors_words_and_names(path):
    index = pd.date_range("2024-03-30", periods=66, freq="h", tz="Europe/Paris")
    x = pd.DataFrame({"价格": SERIES["b"]}, index)
    dated = lw.ARIMA((1, 0, 0)).fit(pd.Series(SERIES["a"], index)[:60], x[:60])
    dated.save(path)
    assert_same_fit(lw.load(path), dated, 6, x[60:])

    words = lw.Chen(order=1).fit(["low", "normal", "high", "normal"] * 6)
    words.save(path)
    assert lw.load(path).update(["low"]).forecast(3).words == words.update(["low"]).forecast(3).words
    assert lw.load(path).batch.calendar is None

    system = lw.VAR(p=1).fit({"z": SERIES["a"], "m": SERIES["b"]})
    system["m"].save(path)
    assert_same_fit(lw.load(path), system["m"])
    save_fit(system, path)
    assert lw.load(path).names == ["z", "m"]
    assert_array_equal(lw.load(path).forecast(3).point, system.forecast(3).point)


def test_ids_keep_their_types_and_names(path):
    frame = part(0, 30).with_columns(values=pl.col("id").replace({"a": "<script>", "b": "=1+1"}), start=7).drop("id")
    fits = lw.fit(frame.to_pandas(), lw.Naive(), id=["values", "start"])
    fits.save(path)
    assert list(lw.load(path)) == [("<script>", 7), ("=1+1", 7), ("c", 7)]
    pd.testing.assert_frame_equal(lw.load(path).forecast(2), fits.forecast(2))


def test_another_library_reads_the_file_and_its_checksum_as_documented(saved):
    table, data = pq.read_table(saved), saved.read_bytes()
    header = json.loads(pq.read_metadata(saved).metadata[b"lagwise"])
    assert (header["version"], header["ids"], header["calendar"]["unit"]) == (2, ["id"], "month")
    assert table["id.id"].to_pylist() == list(SERIES)
    assert table["values"][1].as_py() == SERIES["b"][:60].tolist()
    assert hashlib.sha256(data.replace(header["sha256"].encode(), b"")).hexdigest() == header["sha256"]


@pytest.mark.parametrize("model", [lw.AutoARIMA(), lw.AutoETS()], ids=repr)
def test_a_series_of_60_months_takes_under_3_kb(model, path):
    lw.fit(rows({f"sku-{i}": seasonal_series(60, seed=i) for i in range(50)}), model).save(path)
    assert path.stat().st_size / 50 < 3000


def test_truncated_foreign_and_newer_stores_are_refused_and_left_alone(saved, monkeypatch):
    whole = saved.read_bytes()
    monkeypatch.setattr(store_file, "VERSION", 3)
    lw.load(saved).save(saved)
    monkeypatch.undo()
    cases = {saved.read_bytes(): "newer lagwise", b"id,month,y\n": "not a lagwise store"}
    part(0, 9).write_parquet(saved)
    cases |= {saved.read_bytes(): "not a lagwise store"} | {whole[:size]: "truncated" for size in (0, 3, 900, -1)}
    for content, cause in cases.items():
        saved.write_bytes(content)
        with pytest.raises(lw.InputError, match=cause):
            lw.update(saved, part(60, 61))
        assert saved.read_bytes() == content
    with pytest.raises(lw.InputError, match="Cannot read"):
        lw.load(saved.with_name("absent.lagwise"))


def test_a_flipped_bit_anywhere_is_refused(saved, capfd):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(whole), size=300):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        saved.write_bytes(damaged)
        with pytest.raises(lw.InputError, match=re.escape(saved.name)):
            lw.load(saved)
    assert not capfd.readouterr().err


def test_a_model_that_is_not_registered_is_not_saved(path):
    @dataclass(frozen=True, repr=False)
    class Mine(lw.Naive):
        pass

    with pytest.raises(lw.InputError, match="cannot be saved"):
        Mine().fit([1, 2, 3]).save(path)
    assert not path.exists()


def test_a_save_that_would_lose_another_update_is_refused(saved):
    original = lw.load(saved)
    first, second = original.update(rows({"a": [130]}, 60)), lw.load(saved).update(rows({"b": [140]}, 60))
    first.save(saved)
    for stale in (second, original):
        with pytest.raises(lw.StoreChangedError, match="has changed since"):
            stale.save(saved)
    first.update(rows({"a": [131]}, 61)).save(saved)
    assert len(lw.load(saved)["a"].y) == 62
    second.save(saved, overwrite=True)
    assert len(lw.load(saved)["a"].y) == 60


def test_the_same_holds_for_a_single_fit(path):
    lw.Naive().fit([1, 2]).save(path)
    first, second = lw.load(path).update([3]), lw.load(path).update([4])
    first.save(path)
    with pytest.raises(lw.StoreChangedError):
        second.save(path)
    lw.update(path, [5.0])
    assert lw.load(path).y.tolist() == [1, 2, 3, 5]


def test_a_single_fit_takes_rows_under_any_names(path):
    y = pd.Series(SERIES["a"], pd.date_range("2020-01-01", periods=66, name="day"), name="sales")
    lw.Naive().fit(y[:60]).save(path)
    lw.update(path, y[60:].reset_index())
    assert_same_fit(lw.load(path), lw.Naive().fit(y[:60]).update(y[60:]))


def test_threads_that_update_at_once_lose_nothing(saved):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: lw.update(saved, rows({name: [130]}, 60)), SERIES))
    assert [len(lw.load(saved)[name].y) for name in SERIES] == [61] * 3


def test_a_process_waits_for_the_lock_and_loses_nothing(saved):
    rows({"a": [130]}, 60).write_csv(new := saved.with_name("new.csv"))
    code = f"import lagwise; lagwise.update({str(saved)!r}, {str(new)!r})"
    with store_file.locked(saved):
        child = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)
        assert any("Waiting for another update" in line for line in child.stderr)
        lw.update(saved, rows({"b": [140]}, 60))
    child.communicate()
    assert [len(lw.load(saved)[name].y) for name in SERIES] == [61, 61, 60]


def test_a_killed_writer_leaves_the_old_store_or_the_new():
    command = [sys.executable, "-m", "benchmarks.store_kills", "--kills", "4", "--series", "300"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, "'broken': 0" in result.stdout) == (0, True), result.stderr


def test_a_store_replaces_only_a_store(saved):
    fits = lw.load(saved)
    part(0, 9).write_csv(table := saved.with_name("in.csv"))
    part(0, 9).write_parquet(misnamed := saved.with_name("table.lagwise"))
    for other in (table, misnamed):
        before = other.read_bytes()
        for save in (fits.save, fits["a"].save):
            with pytest.raises(lw.InputError, match="is not a lagwise store, and saving would destroy it"):
                save(other, overwrite=True)
        assert other.read_bytes() == before
    for damaged in (b"", saved.read_bytes()[:900]):
        saved.write_bytes(damaged)
        fits.save(saved)
        assert len(lw.load(saved)) == 3


def test_the_last_change_can_be_undone_once_even_after_a_repeat(saved):
    with pytest.raises(lw.InputError, match="nothing to undo"):
        lw.undo(saved)
    lw.update(saved, part(60, 61))
    before = saved.read_bytes()
    for _ in range(2):
        lw.update(saved, part(61, 62))
    lw.undo(saved)
    assert saved.read_bytes() == before
    with pytest.raises(lw.InputError, match="nothing to undo"):
        lw.undo(saved)


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="Only root can act as two users.")
def test_a_shared_store_stays_its_owners_and_open_to_the_group():
    code = """if True:
        import os, sys, lagwise as lw, polars as pl
        store = sys.argv[1]
        lw.fit(pl.DataFrame({"ds": [1, 2], "y": 1.0}), lw.Naive()).save(store)
        os.chown(store, 1001, 2000)
        os.chmod(store, 0o660)
        for step, user in enumerate((0, 1002, 1001), 3):
            os.setgroups([2000])
            os.setegid(user)
            os.setresuid(user, user, 0)
            lw.update(store, pl.DataFrame({"ds": [step], "y": 2.0}))
            os.setresuid(0, 0, 0)
            for file in (store, os.path.join(os.path.dirname(store), ".fits.lagwise.previous")):
                print(os.stat(file).st_uid, os.stat(file).st_gid, oct(os.stat(file).st_mode)[-3:])
    """
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 0, 2000)
        os.chmod(folder, 0o770)
        result = subprocess.run([sys.executable, "-c", code, f"{folder}/fits.lagwise"], capture_output=True, text=True)
    assert result.stdout.splitlines()[::2] == ["1001 2000 660", "1002 2000 660", "1001 2000 660"], result.stderr
    assert result.stdout.splitlines()[::2] == result.stdout.splitlines()[1::2]


def test_a_failed_write_leaves_the_store(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(lw.InputError, match="No space left"):
        lw.update(saved, part(60, 61))
    assert saved.read_bytes() == before
    assert not list(saved.parent.glob("*.draft"))
