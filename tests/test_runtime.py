"""The process and the machine: the kernel cache, forks, memory and Numba's settings."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from support import ROOT

import lagwise as lw
from lagwise import machine
from lagwise.kernels.runtime import cache, processors, warming
from lagwise.kernels.runtime.compiler import DECLARED, USES_INTERNALS, kernel, own_target
from lagwise.kernels.runtime.processors import Target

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
    if not USES_INTERNALS:
        pytest.skip("Numba's own cache is in use")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache, "IN_THE_WHEEL", tmp_path / "wheel")
    monkeypatch.setattr(cache, "BESIDE_THE_PACKAGE", tmp_path / "package")
    monkeypatch.setattr(cache, "user_cache_dir", lambda *_, **__: tmp_path / "user")
    cache._announce.cache_clear()

    def run(x=2, function=doubled, source="first"):
        monkeypatch.setattr(cache, "source_digest", lambda *_: source)
        monkeypatch.setattr(function, "__name__", "scaled")
        compiled = kernel(function)
        del DECLARED[f"{function.__module__}.scaled"]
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


LEVEL = Target("x86-64-v3")
HASWELL = "avx avx2 bmi bmi2 crc32 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave aes"


def processor(without=None):
    return Target("some", ",".join(("-" if name == without else "+") + name for name in HASWELL.split()))


@pytest.mark.parametrize(
    ("made_for", "machine_name", "runs_on", "used"),
    [
        (LEVEL, "x86_64", processor(), True),
        (LEVEL, "AMD64", processor(without="aes"), True),
        (LEVEL, "x86_64", processor(without="fma"), False),
        (LEVEL, "x86_64", processor(without="avx2"), False),
        (LEVEL, "x86_64", Target("generic"), False),
        (LEVEL, "arm64", processor(), False),
        (processor(), "x86_64", processor(without="aes"), False),
    ],
)
def test_code_is_only_found_by_a_processor_that_has_its_instructions(
    fresh_run, tmp_path, monkeypatch, made_for, machine_name, runs_on, used
):
    monkeypatch.setattr(cache, "source_digest", lambda *_: "source")
    monkeypatch.setattr(processors.platform, "machine", lambda: "x86_64")
    entries = cache.Entries(doubled, {})
    entries.save((), made_for, b"code")
    (tmp_path / "package").rename(tmp_path / "wheel")
    monkeypatch.setattr(processors.platform, "machine", lambda: machine_name)
    assert [code for _, code in entries.found((), runs_on)] == ([b"code"] if used else [])


@pytest.mark.parametrize(("owner", "name"), [(numba, "__version__"), (sys.implementation, "cache_tag")])
def test_another_numba_or_python_compiles_again(fresh_run, monkeypatch, owner, name):
    fresh_run()
    monkeypatch.setattr(owner, name, "another")
    assert fresh_run() == (4, True)


def isolated(tmp_path):
    return {"NUMBA_CACHE_DIR": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}


WALKS = """
import lagwise as lw
from lagwise.kernels import baselines
from lagwise.kernels.runtime import warming
kernels = baselines.walk_estimates, baselines.walk_forecasts
"""
FORECAST = "print(lw.Naive().fit([1, 2, 3]).forecast(1).point[0], sum(len(k.stats.cache_misses) for k in kernels))"


@pytest.mark.skipif(not USES_INTERNALS or not processors.portable_target(own_target()), reason="no portable level")
def test_portable_code_from_other_processes_runs_here(tmp_path):
    warm = "warming.warm(warming._jobs(kernels), warming.portable_level(), lambda: print('done'))"
    assert python(WALKS + warm, **isolated(tmp_path)).stdout.split() == ["done", "done"]
    result = python(WALKS + FORECAST, **isolated(tmp_path))
    assert (result.stdout.split(), result.stderr) == (["3.0", "0"], "")


@pytest.mark.skipif(not USES_INTERNALS, reason="Numba's own cache is in use")
@pytest.mark.parametrize(("helper", "compiled_here"), [(sys.executable, "1"), ("/nowhere/python", "2")])
def test_a_first_run_shares_out_its_kernels_or_does_without(tmp_path, helper, compiled_here):
    steps = f"""
import sys, time
sys.executable, warming._room, run = {helper!r}, lambda: 2, warming.Job.run
warming.Job.run = lambda job: (time.sleep(0.5), run(job))
warming.compile_together(*kernels)
"""
    assert python(WALKS + steps + FORECAST, **isolated(tmp_path)).stdout.split() == ["3.0", compiled_here]


def test_warm_names_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    result = python("from lagwise.cli.main import run; exit(run(['warm']))", **isolated(tmp_path / "file"))
    assert (result.returncode, "Set NUMBA_CACHE_DIR" in result.stderr) == (2, True), result.stderr


def test_every_kernel_is_warmed():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert len({job.name for job in warming.every_job()}) == sources.count("\n@kernel\n")


def test_one_module_holds_all_use_of_numbas_internals():
    private = re.compile(r"numba\.(core|misc|np|cpython)(?! import event)")
    users = [path.name for path in (ROOT / "src").rglob("*.py") if private.search(path.read_text(encoding="utf-8"))]
    assert users == ["internals.py"]


def test_lanes_and_objectives_give_the_same_without_numbas_internals():
    code = f"""
import sys, lagwise as lw
print(*lw.forecast({SALES!r}, 2, lw.Theta())["forecast"], int("lagwise.kernels.runtime.internals" in sys.modules))
"""
    result = python(code, LAGWISE_PLAIN_NUMBA="1")
    expected = [*lw.forecast(SALES, 2, lw.Theta())["forecast"], 0]
    assert np.array(result.stdout.split(), float) == pytest.approx(expected, rel=1e-6), result.stderr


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
    monkeypatch.setattr(machine, "GROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("310000000\n")
    assert lw.forecast(np.arange(5.0), 10, lw.Naive()).height == 10
    with pytest.raises(lw.InputError, match="more than this process can have"):
        lw.forecast(np.arange(5.0), 100_000, lw.Naive())
