"""Simulated tables in memory, streamed, on Dask and on Spark. Compare memory and results.

Usage: python benchmarks/scaling.py resample|classify [--rows 1000000 10000000] [--engines dask]

Each run is a process of its own, which reads one Parquet file. `resample` writes the balanced
table. `classify` fits RareClassifier on all rows, and writes each with its probability.
Peaks come from Linux's /proc. The largest default table needs about 4 GB of temporary disk.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

PARTITION_ROWS = 250_000
RARE_ROWS = 500
JVM_HEAP = "768m"


def simulate(path: Path, rows: int) -> None:
    """Six correlated floats, a count and a category. All rare rows are in the second partition."""
    rng = np.random.default_rng(0)
    mixing, writer = rng.normal(size=(6, 6)), None
    for start in range(0, rows, PARTITION_ROWS):
        position = np.arange(start, min(start + PARTITION_ROWS, rows))
        label = (position >= PARTITION_ROWS) & (position < PARTITION_ROWS + RARE_ROWS)
        floats = mixing @ (rng.normal(size=(6, len(label))) + label)
        columns = {f"x{j}": values for j, values in enumerate(floats)}
        columns["visits"] = rng.poisson(30 + 10 * label)
        columns["region"] = pa.array(["north", "south", "east"]).take(
            rng.integers(0, 3, len(label))
        )
        part = pa.table(columns | {"label": label.astype(np.int64)})
        writer = writer or pq.ParquetWriter(path, part.schema)
        writer.write_table(part)
    writer.close()


def peak_mb(pid: object = "self") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def processed(job: str, table):
    """What to write for a pandas or a Dask frame."""
    from upwell import Oversampler, RareClassifier

    X, y = table.drop(columns="label"), table["label"]
    if job == "resample":
        X, y = Oversampler(random_state=0).fit_resample(X, y)
        return X.assign(label=y)
    scores = RareClassifier(random_state=0).fit(X, y).predict_proba(X)
    return X.assign(probability=scores[:, 1] if isinstance(scores, np.ndarray) else scores[1])


def run_local(job: str, source: Path, output: Path) -> dict[str, float]:
    import pandas as pd

    result = processed(job, pd.read_parquet(source))
    result.to_parquet(output / "all.parquet", index=False)
    return {}


def run_streamed(job: str, source: Path, output: Path) -> dict[str, float]:
    from upwell.cli.app import run

    fitting, result = [source, "-t", "label", "--seed", "0"], output / "all.parquet"
    commands = [["resample", *fitting, "-o", result]]
    if job == "classify":
        model = output / "model.upwell"
        commands = [["train", *fitting, "-o", model], ["predict", model, source, "-o", result]]
    for command in commands:
        if run([*map(str, command), "-q"]):
            raise SystemExit(f"upwell {command[0]} failed")
    return {}


def run_dask(job: str, source: Path, output: Path) -> dict[str, float]:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        table = dd.read_parquet(source, split_row_groups=True)
        processed(job, table).to_parquet(
            output, write_index=False, name_function="{:05}.parquet".format
        )
        return {"worker_mb": max(map(peak_mb, client.run(os.getpid).values()))}


def run_spark(job: str, source: Path, output: Path) -> dict[str, float]:
    """One JVM is both driver and executor. Only the task results are the driver's alone."""
    from pyspark.sql import SparkSession

    from upwell import Oversampler, RareClassifier, resample_spark

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    events = Path(tempfile.mkdtemp(dir=source.parent))
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": JVM_HEAP,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.files.maxPartitionBytes": source.stat().st_size
        // pq.read_metadata(source).num_row_groups,
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": str(events),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    table = spark.read.parquet(str(source))
    if job == "resample":
        result = resample_spark(table, "label", Oversampler(random_state=0))
    else:
        result = RareClassifier(random_state=0).fit(table, "label").predict(table)
    result.write.parquet(str(output), mode="overwrite")
    java = spark._jvm.java.lang
    java.System.gc()
    runtime = java.Runtime.getRuntime()
    measured = {
        "worker_mb": peak_mb(java.management.ManagementFactory.getRuntimeMXBean().getPid()),
        "live_heap_mb": (runtime.totalMemory() - runtime.freeMemory()) / 2**20,
    }
    spark.stop()
    log = map(json.loads, next(events.glob("local-*")).read_text().splitlines())
    results = sum(event.get("Task Metrics", {}).get("Result Size", 0) for event in log)
    return measured | {"task_results_mb": results / 2**20}


STUDIES = {"resample": "scaling", "classify": "scaling_classifier"}
ENGINES = {"local": run_local, "streamed": run_streamed, "dask": run_dask, "spark": run_spark}


def difference(output: Path, reference: Path) -> float:
    """The largest difference in any cell of the outputs. Text that differs counts as infinite."""
    largest = 0.0
    for name in pq.read_schema(reference / "all.parquet").names:
        got, wanted = (
            pq.read_table(sorted(folder.glob("*.parquet")), columns=[name])[name]
            for folder in (output, reference)
        )
        got = got.cast(wanted.type)
        if len(got) != len(wanted) or got.null_count:
            return np.inf
        if pa.types.is_floating(wanted.type) or pa.types.is_integer(wanted.type):
            largest = np.maximum(largest, pc.max(pc.abs(pc.subtract(got, wanted))).as_py())
        elif not got.equals(wanted):
            return np.inf
    return largest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=STUDIES)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        engine, source, output = options.one
        others = ENGINES[engine](options.job, Path(source), Path(output))
        print(json.dumps({"driver_mb": peak_mb(), **others}))
        return
    # These load pandas, which at the top would count towards every run's peak.
    import pandas as pd
    from result_files import write_results

    lines = []
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "table.parquet")
            simulate(source, rows)
            for engine in dict.fromkeys(["local", *options.engines]):
                output = Path(folder, engine)
                output.mkdir()
                command = [sys.executable, __file__, options.job, "--one", engine, source, output]
                printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
                line = {"run": engine, "rows": rows, **json.loads(printed.splitlines()[-1])}
                if engine != "local":
                    line["largest_difference"] = difference(output, Path(folder, "local"))
                    shutil.rmtree(output)
                lines.append(line)
    write_results(STUDIES[options.job], pd.DataFrame(lines), trials=1, replace=["run", "rows"])


if __name__ == "__main__":
    main()
