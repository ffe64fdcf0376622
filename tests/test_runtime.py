"""The process and the machine: the kernel cache, forks, memory and Numba's settings."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from support import ROOT

import lagwise as lw
from lagwise.kernels.runtime import cache
from lagwise.kernels.runtime.compiler import kernel
from lagwise.workflow import memory

SALES = str(ROOT / "examples" / "sales.csv")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /proc and a limit on address space")


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)


def doubled(x):
    return 2 * x


def tripled(x):
    return 3 * x


@pytest.fixture
def fresh_run(tmp_path, monkeypatch):
    """Runs a kernel as a new process would, with `source` as its digest. Returns the result and whether it compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache, "BESIDE_THE_PACKAGE", tmp_path / "package")
    monkeypatch.setattr(cache, "user_cache_dir", lambda *_, **__: tmp_path / "user")
    cache._announce.cache_clear()

    def run(x=2, function=doubled, source="first"):
        monkeypatch.setattr(cache, "source_digest", lambda *_: source)
        monkeypatch.setattr(function, "__name__", "scaled")
        compiled = kernel(function)
        return compiled(x), bool(compiled.stats.cache_misses)

    return run


def test_each_signature_compiles_once(fresh_run):
    assert [fresh_run(x) for x in (2, 0.25, 2, 0.25)] == [(4, True), (0.5, True), (4, False), (0.5, False)]


def test_new_source_never_runs_old_code_and_replaces_it(fresh_run, tmp_path):
    fresh_run()
    (old,) = (tmp_path / "package").iterdir()
    old_code = old.read_bytes()
    assert fresh_run(function=tripled, source="second") == (6, True)
    (new,) = (tmp_path / "package").iterdir()
    new.write_bytes(old_code)
    assert fresh_run(function=tripled, source="second") == (6, True)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:900] + b"????" + data[904:]]
)
def test_a_damaged_entry_is_a_miss_and_is_mended(fresh_run, tmp_path, damage):
    fresh_run()
    (entry,) = (tmp_path / "package").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [fresh_run(), fresh_run()] == [(4, True), (4, False)]


def test_a_full_disk_is_still_read_and_keeps_no_half_entries(fresh_run, tmp_path, monkeypatch, capsys):
    def fill_up(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    fresh_run()
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert [fresh_run(), fresh_run(0.25)] == [(4, False), (0.5, True)]
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 1


def test_the_users_folder_takes_what_the_packages_cannot(fresh_run, tmp_path):
    (tmp_path / "package").write_text("a file, so that even root can make no folder here")
    assert [fresh_run(), fresh_run()] == [(4, True), (4, False)]


def test_the_command_explains_disabled_compilation():
    code = f"from lagwise.cli.main import run; exit(run(['forecast', {SALES!r}, '--horizon=1', '--model=naive']))"
    result = python(code, NUMBA_DISABLE_JIT="1")
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "NUMBA_DISABLE_JIT is set" in result.stderr


@linux_only
@pytest.mark.parametrize("parent", ["forecast()", "pl.read_csv(SALES)"])
def test_a_forked_pool_works_or_names_spawn(parent):
    code = f"""
import multiprocessing, polars as pl, lagwise as lw
SALES = {SALES!r}
def forecast(): return lw.forecast(SALES, 2, lw.Naive()).height
def of_array(): return lw.Naive().fit([1, 2, 3]).forecast(1).point[0]
def as_frame(): return lw.Naive().fit([1, 2, 3]).forecast(1).to_frame()
def forked(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(function).get(100))
        except lw.LagwiseError as error:
            print("spawn" in str(error))
forked(forecast)
{parent}
for function in (of_array, forecast, as_frame): forked(function)
"""
    result = python(code)
    assert result.stdout.split() == ["6", "3.0", "True", "True"], result.stderr


@linux_only
def test_sixty_million_rows_under_4_gb_are_refused_by_call_and_command(tmp_path):
    rows = (f"s{series},2020-01-0{day},{day}" for series in range(6000) for day in (1, 2, 3))
    (tmp_path / "in.csv").write_text("\n".join(["id,day,y", *rows]))
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import lagwise as lw
from lagwise.cli.main import run
path = {str(tmp_path / "in.csv")!r}
try:
    lw.forecast(path, 10_000, lw.Naive(), threads=1)
except lw.InputError as error:
    print(error)
exit(run(["forecast", path, "--horizon=10000", "--model=naive", "--threads=1"]))
"""
    result = python(code, POLARS_MAX_THREADS="2", OPENBLAS_NUM_THREADS="1")  # each thread reserves address space
    assert result.returncode == 2, result.stderr
    for message in (result.stdout, result.stderr):
        assert "60,000,000 rows and need about" in message


@pytest.mark.parametrize(
    ("line", "file"), [("0::/pod/job", "pod/memory.max"), ("4:memory:/pod/job", "memory/pod/memory.limit_in_bytes")]
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, line, file):
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("310000000\n")
    assert lw.forecast(np.arange(5.0), 10, lw.Naive()).height == 10
    with pytest.raises(lw.InputError, match="more than this process can have"):
        lw.forecast(np.arange(5.0), 100_000, lw.Naive())
