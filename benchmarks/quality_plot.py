"""Draw scores against the number of rare rows, from the results file of quality.py.

python benchmarks/quality_plot.py RESULTS.csv docs/img/scores.png
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd

SIZES, TRIALS = [4, 10, 25, 100], 10
METHODS = {
    "default": "upwell's default",
    "swim": "SWIM",
    "pca": "PCA",
    "geometric_smote": "Geometric SMOTE",
    "prowsyn": "ProWSyn",
    "smote": "SMOTE",
    "none": "No resampling",
}
METRICS = {"gmean": "G-mean", "roc_auc": "ROC AUC", "average_precision": "Average precision"}


def main(results, picture):
    table = pd.read_csv(results).query("trial < @TRIALS and m in @SIZES")
    # Only sets with enough rare rows for every m, so that each curve is over the same sets.
    table = table[table.set.isin(table.set[table.m == SIZES[-1]])]
    means = table.groupby(["method", "m"])[list(METRICS)].mean()
    figure, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
    for axis, (metric, title) in zip(axes, METRICS.items(), strict=True):
        for method, label in METHODS.items():
            style = {"default": {"color": "black", "lw": 2.2}, "prowsyn": {"ls": "--", "zorder": 3}}
            axis.plot(means.loc[method, metric], marker=".", label=label, **style.get(method, {}))
        axis.set(xscale="log", xticks=SIZES, xticklabels=SIZES, xlabel="Rare rows", title=title)
        axis.minorticks_off()
        axis.grid(alpha=0.3)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    figure.suptitle(f"Mean of {table.set.nunique()} sets, five classifiers and {TRIALS} trials")
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
