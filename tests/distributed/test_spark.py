"""A real local Spark session's results against those of the same sampler in memory."""

import datetime as dt
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from upwell import SWIM, Oversampler, RareClassifier, resample_spark
from upwell.cli.app import run
from upwell.samplers.base import NothingToAddWarning

sql = pytest.importorskip("pyspark.sql")
F = pytest.importorskip("pyspark.sql.functions")

pytestmark = [
    pytest.mark.xdist_group("spark"),
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.skipif(
        not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java 17"
    ),
]


@pytest.fixture(scope="module")
def port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


@pytest.fixture(scope="module")
def spark(tmp_path_factory, port):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": str(port),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "3",
            "spark.sql.session.timeZone": "Europe/Paris",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        # One core, and two attempts at each task.
        session = sql.SparkSession.builder.master("local[1,2]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture
def connect(spark, port, monkeypatch):
    """A Spark Connect client of the same JVM."""
    pytest.importorskip("grpc")
    from pyspark.sql.connect.session import SparkSession

    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
    yield session
    session.stop()


def numbers(rows=400):
    rng, label = np.random.default_rng(1), (np.arange(rows) // 20 == 7).astype(int)
    a, b = rng.normal(size=(2, rows)) + label
    return pa.table({"row": np.arange(rows), "a": a, "b": b, "label": label})


def locally(table, target, sampler):
    X, y = sampler.fit_resample(table.drop_columns(target), table[target])
    return X.add_column(table.column_names.index(target), target, y)


def assert_same_rows(df, expected):
    result = df.toArrow()
    assert result.column_names == expected.column_names
    for got, wanted in zip(result.columns, expected.columns, strict=True):
        assert got.cast(wanted.type).to_pylist() == wanted.to_pylist()


def test_mixed_columns_with_awkward_names_come_back_as_they_do_locally(spark, mixed):
    names = {"amount": "a.b", "visits": "`x` y", "label": "the.`class`", "flag": "position"}
    frame = mixed.rename(columns=names | {"single": "c0", "town": "*"})
    table = pa.Table.from_pandas(frame.astype({"colour": str}), preserve_index=False)
    seen = table["seen"].cast(pa.timestamp("us", "Europe/Paris"))
    table = table.set_column(table.column_names.index("seen"), "seen", seen)
    table = table.append_column("wait", pa.array([dt.timedelta(hours=n % 50) for n in range(1200)]))
    table = table.append_column("tags", pa.array([[n, None] for n in range(1200)]))
    table = table.append_column("place", pa.array([{"x.y": n} for n in range(1200)]))
    table = table.append_column("nothing", pa.nulls(1200, pa.float64()))
    df = spark.createDataFrame(table).withMetadata("c0", {"unit": "kg"})
    df = df.withColumn("naive", F.col("seen").cast("timestamp_ntz"))
    table = table.append_column("naive", pc.local_timestamp(seen))
    local, sampler = Oversampler(random_state=0), Oversampler(random_state=0)
    result = resample_spark(df, "the.`class`", sampler)
    assert result.schema == df.schema
    assert_same_rows(result, locally(table, "the.`class`", local))
    assert sampler.columns_ == local.columns_


def test_many_partitions_with_provenance(spark):
    """Of 12 partitions, four are empty and one has all the rare rows."""
    df = spark.range(0, 1200, numPartitions=12).where("id >= 100 and id not between 300 and 599")
    df = df.select(
        F.sin("id").alias("a"), F.randn(1).alias("b"), F.col("id").between(710, 729).alias("label")
    )
    local = SWIM(random_state=0)
    expected = locally(df.toArrow(), "label", local)
    expected = expected.append_column("upwell_synthetic", [local.synthetic_mask_])
    expected = expected.append_column("upwell_seed_row", [local.seed_indices_])
    result = resample_spark(df, "label", SWIM(random_state=0), provenance=True)
    assert result.schema[:3] == df.schema
    assert_same_rows(result, expected)
    with pytest.raises(ValueError, match="'upwell_synthetic' shows that this table was resampled"):
        resample_spark(result, "label")


def test_a_sorted_frame_whose_partitions_change_between_queries(spark):
    table = numbers(3000)
    spark.conf.set("spark.sql.adaptive.enabled", "false")
    try:
        df = spark.createDataFrame(table).orderBy("b")
        result = resample_spark(df, "label", Oversampler(random_state=0))
        assert_same_rows(result, locally(table.sort_by("b"), "label", Oversampler(random_state=0)))
    finally:
        spark.conf.unset("spark.sql.adaptive.enabled")


def test_a_retried_task_gives_the_same_rows(spark, tmp_path):
    def fail_once(batches):
        from pyspark import TaskContext

        context = TaskContext.get()
        rows = pa.Table.from_batches(list(batches))
        pq.write_table(rows, tmp_path / f"{context.partitionId()}-{context.attemptNumber()}")
        if context.partitionId() == 2 and not context.attemptNumber():
            raise RuntimeError("the first attempt is lost")
        yield from rows.to_batches()

    df = spark.range(0, 400, numPartitions=2).select(F.sin("id"), (F.col("id") < 20).alias("label"))
    result = resample_spark(df, "label")
    assert result.mapInArrow(fail_once, result.schema).count() == 760
    first, second = (pq.read_table(tmp_path / f"2-{attempt}") for attempt in (0, 1))
    assert len(first) == 360 and first.equals(second)


def test_ml_vectors_are_resampled_entry_by_entry(spark):
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.functions import vector_to_array

    table = numbers().drop_columns("row")
    assembler = VectorAssembler(inputCols=["a", "b"], outputCol="features")
    df = assembler.transform(spark.createDataFrame(table)).select("features", "label")
    sampler = Oversampler(random_state=0)
    result = resample_spark(df, "label", sampler)
    assert result.schema == df.schema
    assert list(sampler.columns_) == ["features[0]", "features[1]"]
    entries = vector_to_array("features")
    plain = result.select(entries[0].alias("a"), entries[1].alias("b"), "label")
    assert_same_rows(plain, locally(table, "label", Oversampler(random_state=0)))


def test_codes_that_spark_marks_as_nominal_are_categories(spark):
    from pyspark.ml.feature import StringIndexer, VectorAssembler
    from pyspark.ml.functions import vector_to_array

    shop = "concat('c', if(id < 20, id % 2 * 20 + 5, id % 30)) shop"
    df = spark.range(0, 600, numPartitions=1).selectExpr("randn(0) a", shop, "string(id < 20) y")
    indexer = StringIndexer(inputCols=["shop", "y"], outputCols=["code", "label"])
    df = indexer.setStringOrderType("alphabetAsc").fit(df).transform(df)
    df = VectorAssembler(inputCols=["a", "code"], outputCol="v").transform(df)
    df = df.select("code", "v", F.col("code").alias("rank"), "label")
    sampler = Oversampler(random_state=0, column_kinds={"rank": "continuous"})
    result = resample_spark(df, "label", sampler)
    assert result.schema == df.schema
    assert sampler.columns_ == dict.fromkeys(["code", "v[1]"], "category") | dict.fromkeys(
        ["v[0]", "rank"], "continuous"
    )
    assert sampler.column_kinds == {"rank": "continuous"}
    codes = result.where("label = 1").select("code", vector_to_array("v")[1]).toArrow()
    for column in codes.columns:
        assert np.isin(column, np.unique(column[:20])).mean() > 0.8


def test_spark_connect_gives_the_local_rows(connect):
    from pyspark.ml.functions import array_to_vector, vector_to_array

    table = numbers().drop_columns("row").sort_by("a")
    local, sampler = Oversampler(random_state=0), Oversampler(random_state=0)
    expected = locally(table, "label", local)
    expected = expected.append_column("upwell_synthetic", [local.synthetic_mask_])
    expected = expected.append_column("upwell_seed_row", [local.seed_indices_])
    df = connect.createDataFrame(table).orderBy("a")
    df = df.select(array_to_vector(F.array("a", "b")).alias("v"), "label")
    result = resample_spark(df, "label", sampler, provenance=True)
    assert result.schema[:2] == df.schema
    a, b = (vector_to_array("v")[k].alias(name) for k, name in enumerate("ab"))
    assert_same_rows(result.select(a, b, *result.columns[1:]), expected)


@pytest.mark.parametrize("session", ["spark", "connect"])
def test_rare_classifier_gives_the_local_predictions(session, request, weighted, low_row_limit):
    frame = weighted.astype({"colour": str}).rename(columns={"amount": "a.b", "flag": "prediction"})
    X = frame.drop(columns=["label", "weight", "site"])
    local = RareClassifier(random_state=0).fit(X, frame["label"], frame["weight"], frame["site"])
    table = pa.Table.from_pandas(frame, preserve_index=False)
    parts = map(request.getfixturevalue(session).createDataFrame, (table[:510], table[510:]))
    df = next(parts).union(next(parts))
    model = RareClassifier(random_state=0).fit(df, "label", "weight", "site")
    assert np.array_equal(model.held_out_rows_, local.held_out_rows_)
    with pytest.warns(UserWarning, match="the new ones start with upwell_"):
        scored = model.predict(df)
    assert scored.schema[:-2] == df.schema
    assert_same_rows(scored.drop(*scored.columns[-2:]), df.toArrow())
    got = scored.toArrow()
    assert got["upwell_prediction"].to_pylist() == local.predict(X).tolist()
    assert got["upwell_probability"].to_numpy() == pytest.approx(local.predict_proba(X)[:, 1], 1e-4)


def test_rare_classifier_on_vectors_with_three_classes(spark, low_row_limit):
    from pyspark.ml.feature import VectorAssembler

    table = numbers(600)
    y = np.where(np.arange(600) % 50 == 1, 2, table["label"])
    df = spark.createDataFrame(table.set_column(3, "label", pa.array(y)))
    df = VectorAssembler(inputCols=["a", "b"], outputCol="v").transform(df).select("v", "label")
    X = np.column_stack([table["a"], table["b"]])
    wanted = RareClassifier(random_state=0).fit(X, y).predict_proba(X)
    model = RareClassifier(random_state=0).fit(df, "label")
    scored = model.predict(df).collect()
    assert [*scored[0].asDict()][2:] == ["prediction", *(f"probability_{c}" for c in range(3))]
    assert np.array_equal([row.v.toArray() for row in scored], X)
    assert np.array([row[3:] for row in scored]) == pytest.approx(wanted, abs=1e-5)
    with pytest.raises(ValueError, match="lacks the columns 'v"):
        model.predict(df.select("label"))
    with pytest.raises(ValueError, match="On Spark, y must be the name of a column"):
        model.fit(df, y)
    with pytest.raises(ValueError, match="multi-label target needs a table in memory"):
        model.fit(df, ["label", "v"])


def test_spark_reads_the_parquet_that_the_command_writes_from_its_own(spark, tmp_path):
    df = spark.range(0, 200, numPartitions=2).selectExpr(
        "randn(0) as size",
        "timestamp_seconds(1700000000 + cast(rand(1) * 1e7 as long)) as seen",
        "cast(timestamp_seconds(1700000000 + id * 7919 % 200 * 60) as timestamp_ntz) as naive",
        "date_add(date'2023-01-01', cast(rand(2) * 300 as int)) as day",
        "cast(rand(3) * 100 as decimal(6, 2)) as price",
        "array(id, 1) as tags",
        "id % 20 = 3 as label",
    )
    df.write.parquet(source := str(tmp_path / "in"))
    output = str(tmp_path / "out.parquet")
    assert run(["resample", source, "-t", "label", "-q", "-o", output]) == 0
    real, result = spark.read.parquet(source), spark.read.parquet(output)
    assert result.schema == real.schema
    rows = result.collect()
    assert sorted(rows[:200]) == sorted(real.collect())
    assert [row.label for row in rows[200:]] == [True] * 180


def test_midnight_stays_midnight_in_zones_that_only_java_names(spark):
    spark.conf.set("spark.sql.session.timeZone", "GMT+8")
    try:
        day = "timestamp(date_add(date'2024-01-01', int(id))) as day"
        df = spark.range(0, 200, numPartitions=1).selectExpr(day, "id % 20 = 0 as label")
        assert resample_spark(df, "label").groupBy(F.hour("day")).count().collect() == [(0, 380)]
        spark.conf.set("spark.sql.session.timeZone", "PST")
        with pytest.raises(ValueError, match="does not know the session's time zone 'PST'"):
            resample_spark(df, "label")
    finally:
        spark.conf.set("spark.sql.session.timeZone", "Europe/Paris")


def test_the_manual_s_example_runs(spark):
    """Its fence keeps it out of the other examples' test, which would start a second session."""
    page = (Path(__file__).parents[2] / "docs" / "scaling-out.md").read_text("utf-8")
    (example,) = re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    namespace = {"spark": spark}
    exec(example, namespace)
    assert namespace["counts"] == {False: 9_950, True: 9_950}


def test_a_balanced_table_comes_back_with_a_warning(spark):
    df = spark.range(0, 50, numPartitions=1).select(F.sin("id"), (F.col("id") % 2).alias("label"))
    with pytest.warns(NothingToAddWarning):
        assert resample_spark(df, "label").collect() == df.collect()


def test_bad_input_is_a_plain_error_on_the_driver(spark):
    df = spark.range(0, 100, numPartitions=2).withColumn("label", F.col("id") < 10)
    infinite = F.when(F.col("id") == 77, float("inf")).otherwise(0.5)
    for bad, target, message in [
        (df.withColumn("x", infinite), "label", "Column 'x' holds an infinity in row 77"),
        (df.withColumn("y", F.when(F.col("id") != 60, 1)), "y", "label of row 60"),
        (df, "lable", "no column 'lable'. Did you mean 'label'"),
        (df, F.col("label"), "must be the name of a column"),
        (df.select("id", "id", "label"), "label", "two columns named 'id'"),
        (df.select("label"), "label", "no column beside the target"),
        (df.where("id < 0"), "label", "has 0 rows"),
        (numbers(), "label", "takes a Spark DataFrame, not Table"),
    ]:
        with pytest.raises(ValueError, match=message):
            resample_spark(bad, target)
    with pytest.raises(ValueError, match="one of upwell's samplers"):
        resample_spark(df, "label", "swim")
