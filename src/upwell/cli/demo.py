"""`upwell demo`: from a few rare rows to alarms, on data that come with scikit-learn."""

import tempfile
import warnings
from pathlib import Path
from typing import Annotated

from upwell.cli.arguments import option
from upwell.cli.options import Quiet, Seed
from upwell.report.progress import progress
from upwell.report.text import table

BENIGN_ROWS = 250


def demo(
    rare: Annotated[int, option("N", "The malignant rows to train on.", min=1, max=100)] = 4,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Train on a few rare cases and find others. Needs no file and no network."""
    import numpy as np
    import pandas as pd
    from sklearn.datasets import load_breast_cancer

    from upwell.detection.predicting import predict_file
    from upwell.detection.training import train_file

    cases, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    cases.insert(0, "case_id", [f"case {number}" for number in range(1, len(cases) + 1)])
    cases["tumour"] = np.where(benign, "benign", "malignant")
    by_class = cases.sample(frac=1, random_state=seed).groupby("tumour")
    known = by_class.cumcount().sort_index() < np.where(benign, BENIGN_ROWS, rare)
    print(
        f"The Wisconsin breast cancer data, split in two: known.csv has {rare} malignant and "
        f"{BENIGN_ROWS} benign\ntumours, and new.csv the other {sum(~known)}, without labels.\n"
    )
    with tempfile.TemporaryDirectory(prefix="upwell-") as folder, progress(quiet) as stage:
        old, new, model, out = (Path(folder, n) for n in ("a.csv", "b.csv", "m.upwell", "c.csv"))
        cases[known].to_csv(old, index=False)
        cases[~known].drop(columns="tumour").to_csv(new, index=False)
        found = train_file(old, model, "tumour", random_state=seed, progress=stage)
        with warnings.catch_warnings():  # Most of the new tumours really are malignant.
            warnings.filterwarnings("ignore", ".* of the rows raise an alarm")
            predict_file(model, new, out, explain=True, progress=stage)
        rows = pd.read_csv(out, keep_default_na=False)
    print(f"$ upwell train known.csv --target tumour -o model.upwell\n\n{found}\n")
    print("$ upwell predict model.upwell new.csv --explain -o predictions.csv\n")
    print("That gives each row a prediction. The likeliest five:\n")
    top = rows.nlargest(5, "probability")[["case_id", "prediction", "probability", "explanation"]]
    cells = [[name, label, f"{chance:.3f}", why] for name, label, chance, why in top.to_numpy()]
    print(table(list(top), cells))
    alarms, ill = (rows["prediction"] == "malignant").to_numpy(), (benign[~known] == 0).to_numpy()
    print(
        f"\nBy the true labels, it found {sum(alarms & ill)} of the {sum(ill)} malignant tumours, "
        f"with false alarms on {sum(alarms & ~ill)} of the {sum(~ill)} benign.\n"
        "Now with your table: upwell train data.csv --target label -o model.upwell"
    )
