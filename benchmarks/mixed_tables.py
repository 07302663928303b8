"""The default on raw mixed tables, beside SMOTENC with imputed data and the column kinds.

python benchmarks/mixed_tables.py DATA --trials 20
"""

import argparse
from pathlib import Path

import pandas as pd
import protocol
from imblearn.over_sampling import SMOTENC
from joblib import Parallel, delayed
from result_files import write_results
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from upwell import Oversampler

# Table: the target, its rare class, and the ids and free text that no classifier gets.
TABLES = {
    "titanic": ("Survived", 1, ["PassengerId", "Name", "Ticket", "Cabin"]),
    "adult": ("income", ">50K", []),
    "credit": ("Status", "bad", []),
}


def run_trial(name, table, m, trial):
    target, rare, ids = TABLES[name]
    y, X = (table[target] == rare).to_numpy(int), table.drop(columns=target)
    train, test = protocol.split_rows(y, m, name, trial)
    numbers = X.drop(columns=ids).select_dtypes("number").columns
    categories = X.columns.drop([*ids, *numbers])
    real = X.iloc[train]
    fill = {**real[numbers].median(), **real[categories].mode().iloc[0]}
    scaler = StandardScaler().fit(real[numbers].fillna(fill))

    def prepare(rows):
        rows = rows.drop(columns=ids).fillna(fill)
        return rows.assign(**dict(zip(numbers, scaler.transform(rows[numbers]).T, strict=True)))

    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((one_hot, categories), remainder="passthrough")
    encoder.fit(prepare(real))
    peer = SMOTENC(list(categories), k_neighbors=min(5, m - 1), random_state=trial)
    X_all, y_all = Oversampler(random_state=trial).fit_resample(real, y[train])
    trainings = {
        "SMOTENC": peer.fit_resample(prepare(real), y[train]),
        "Oversampler": (prepare(X_all), y_all),
    }
    X_test, rows = encoder.transform(prepare(X.iloc[test])), []
    for method, (rows_all, labels) in trainings.items():
        for model in ("logistic", "boosting"):
            fitted = protocol.modern_classifiers(trial)[model].fit(
                encoder.transform(rows_all), labels
            )
            scores = protocol.measure(y[test], *protocol.predictions_and_scores(fitted, X_test))
            rows.append((name, m, model, method, *scores))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    tables = {
        name: pd.read_csv(
            options.data / "tables" / f"{name}.csv", skipinitialspace=True, na_values="?"
        )
        for name in TABLES
    }
    trials = Parallel(options.jobs)(
        delayed(run_trial)(name, table, m, trial)
        for name, table in tables.items()
        for m in (4, 10, 25)
        for trial in range(options.trials)
    )
    keys = ["table", "m", "classifier", "method"]
    results = pd.DataFrame(
        [row for rows in trials for row in rows], columns=[*keys, *protocol.METRICS]
    )
    means = results.drop(columns="table").groupby(keys[1:], as_index=False).mean()
    write_results("mixed_tables", means, options.trials)


if __name__ == "__main__":
    main()
