import os
import shutil
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scale_support import shrink, uneven_panel, with_regressor

import lagwise as lw

sql = pytest.importorskip("pyspark.sql")
if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
    pytest.skip("Spark needs Java", allow_module_level=True)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "Asia/Seoul",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        shrink(patch)
        session = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        yield session
        session.stop()


def as_spark(spark, rows):
    table = rows.sample(fraction=1, shuffle=True, seed=0).to_arrow()
    return spark.createDataFrame(table).repartition(3)


def assert_same(frame, expected):
    assert isinstance(frame, sql.DataFrame)
    found = pl.DataFrame(frame.toArrow())
    assert_frame_equal(found.sort(found.columns[:2]), expected, check_exact=True)


def test_a_spark_frame_gives_one_out(spark):
    rows = uneven_panel()
    expected = lw.forecast(rows, 3, "auto-ets")
    assert_same(lw.forecast(as_spark(spark, rows), 3, "auto-ets"), expected)
    assert_same(lw.fit(as_spark(spark, rows), "auto-ets").forecast(3), expected)


def test_timestamps_are_read_in_the_sessions_zone(spark):
    rows = uneven_panel().with_columns(pl.col("ds").cast(pl.Datetime("us")).dt.replace_time_zone("Asia/Seoul"))
    rows = rows.rename({"unique_id": "shop.name"})
    result = lw.forecast(as_spark(spark, rows), 3, "mean")
    expected = lw.forecast(rows, 3, "mean")
    zone = result.limit(0).toArrow().schema.field("ds").type.tz
    assert_same(result, expected.with_columns(pl.col("ds").dt.convert_time_zone(zone)))


def test_future_regressors(spark):
    rows, future = with_regressor()
    settings = {"horizon": 3, "model": "arima((1,0,0))", "regressors": "price"}
    expected = lw.forecast(rows, future=future, **settings)
    for given in (as_spark(spark, future), future):
        assert_same(lw.forecast(as_spark(spark, rows), future=given, **settings), expected)


def test_bad_input_is_an_input_error(spark):
    rows = uneven_panel()
    with pytest.raises(lw.InputError, match="more than one row for the series s028"):
        lw.fit(as_spark(spark, pl.concat([rows, rows[1000]])), "mean")
