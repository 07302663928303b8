"""How each job's processor time grows with ten times the rows, columns or classes.

python benchmarks/growth.py

The simulated table starts at 1,000 rows, 20 columns and 2 classes. A tenth of it is minority.
"""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from result_files import write_results

import upwell

SIZES = {
    "At first": (1000, 20, 2),
    "Rows × 10": (10_000, 20, 2),
    "Columns × 10": (1000, 200, 2),
    "Classes × 10": (1000, 20, 20),
}


def jobs(folder, rows, columns, classes):
    rng = np.random.default_rng(0)
    y = rng.permutation(
        np.where(np.arange(rows) < rows // 10, 1 + np.arange(rows) % (classes - 1), 0)
    )
    X = rng.normal(size=(rows, columns)) + rng.normal(0, 0.5, (classes, columns))[y]
    table, model = folder / "table.csv", folder / "model.upwell"
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(table, index=False)
    return {
        "RareClassifier": partial(upwell.RareClassifier(random_state=0).fit, X, y),
        "train": partial(upwell.train_file, table, model, "label"),
        "predict": partial(upwell.predict_file, model, table, folder / "out.csv"),
        "diagnose": partial(upwell.diagnose, X, y),
        "compare": partial(upwell.compare, X, y, n_jobs=1, progress=False),
    }


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        for job in jobs(Path(name), 200, 5, 2).values():  # compiles the kernels
            job()
        times = [
            (job, size, seconds(call))
            for size, shape in SIZES.items()
            for job, call in jobs(Path(name), *shape).items()
        ]
    write_results("growth", pd.DataFrame(times, columns=["job", "size", "seconds"]), trials=1)
