"""The SWIM slides' g-means at 4, 7 and 10 rare rows."""

import pandas as pd
from protocol import load
from reproduce_runs import Runs, by_set, parser
from result_files import write_results

from upwell import SWIM
from upwell.evaluation.compare.baselines import SMOTE, BorderlineSMOTE, SMOTEOneSided, SMOTETomek

ALTERNATIVES = {
    "SMOTE": SMOTE(),
    "Borderline": BorderlineSMOTE(),
    "Tomek": SMOTETomek(),
    "One-sided": SMOTEOneSided(),
}
# The slides give no alpha. The default is 2, 1.5 and 1.3 at these sizes.
SWIM_SETTINGS = {"SWIM": SWIM(), "SWIM, alpha 0.5": SWIM(alpha=0.5)}
# Bellinger, "Synthetic oversampling with the majority class", at 4 rare rows, without D3 and D9.
PUBLISHED = pd.DataFrame.from_dict(
    {
        "d01": [0.481, 0.612, 0.723],
        "d02": [0.451, 0.445, 0.539],
        "d04": [0.279, 0.440, 0.440],
        "d05": [0.259, 0.509, 0.580],
        "d06": [0.561, 0.554, 0.550],
        "d07": [0.958, 0.965, 0.996],
        "d08": [0.274, 0.933, 0.899],
        "d10": [0.440, 0.550, 0.685],
        "d11": [0.301, 0.701, 0.688],
        "d12": [0.647, 0.679, 0.793],
        "d13": [0.572, 0.559, 0.611],
        "d14": [0.455, 0.516, 0.576],
        "d15": [0.276, 0.479, 0.509],
        "d16": [0.468, 0.506, 0.552],
        "d17": [0.442, 0.614, 0.799],
        "d18": [0.414, 0.428, 0.453],
        "d19": [0.534, 0.758, 0.814],
        "d20": [0.450, 0.549, 0.560],
        "d21": [0.541, 0.739, 0.791],
        "d22": [0.402, 0.505, 0.569],
        "d23": [0.724, 0.738, 0.812],
        "d24": [0.224, 0.502, 0.535],
        "d25": [0.451, 0.572, 0.730],
        "d26": [0.874, 0.956, 0.958],
    },
    orient="index",
    columns=["Baseline", "Best alternative", "SWIM"],
)


def slides_columns(table, swim_settings):
    columns = (
        table["Baseline"],
        table[list(ALTERNATIVES)].max(axis=1),
        table[swim_settings].max(axis=1),
    )
    return pd.concat(columns, axis=1, keys=PUBLISHED.columns)


def summary(table):
    swim, rival = table["SWIM"], table["Best alternative"]
    return table.mean().to_dict() | {"SWIM wins": (swim > rival).sum()}


def main():
    options = parser(__doc__).parse_args()
    runs = Runs(options.trials, options.cache)
    sets = {path.stem[:3]: load(path) for path in sorted(options.data.glob("swim/*.npz"))}
    tables = {(4, "Published"): PUBLISHED}
    for m in (4, 7, 10):
        scores = runs.scores(sets, m, {"Baseline": None} | ALTERNATIVES | SWIM_SETTINGS)
        best = by_set(scores, "g_mean", over_classifiers="max")
        tables[m, "Best"] = slides_columns(best, list(SWIM_SETTINGS))
        tables[m, "Mean"] = slides_columns(by_set(scores, "g_mean"), ["SWIM"])
    lines = [{"m": m, "scores": kind, **summary(table)} for (m, kind), table in tables.items()]
    write_results("swim_slides", pd.DataFrame(lines), options.trials)


if __name__ == "__main__":
    main()
