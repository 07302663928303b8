"""Table 3 of the manifold paper, in its own metric and in true ROC AUC, with Friedman's test."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from protocol import load
from reproduce_runs import Runs, by_set, parser, print_table

from upwell import DAEOversampler, KernelPCAOversampler, LocalPCAOversampler, PCAOversampler
from upwell.evaluation.compare.baselines import SMOTE, BorderlineSMOTE, SMOTETomek
from upwell.evaluation.compare.classic_tests import friedman_nemenyi

RARE_ROWS = 25
PAPERS_METHODS = {
    "Base": None,
    "SMOTE": SMOTE(),
    "BLS": BorderlineSMOTE(),
    "Tomek": SMOTETomek(),
    "PCA": PCAOversampler(),
    "DAE": DAEOversampler(),
}
FURTHER_METHODS = {
    "DAE, the paper's rule": DAEOversampler(selection="reconstruction"),
    "Kernel PCA": KernelPCAOversampler(),
    "Local PCA": LocalPCAOversampler(),
}
# Bellinger, Drummond and Japkowicz, Machine Learning 107:605-637 (2018), Table 3.
PUBLISHED = pd.DataFrame.from_dict(
    {
        "musk2": [0.724, 0.776, 0.773, 0.431, 0.767, 0.793],
        "optdigits": [0.828, 0.830, 0.834, 0.581, 0.850, 0.916],
        "waveform": [0.657, 0.725, 0.735, 0.547, 0.733, 0.755],
        "satlog": [0.675, 0.770, 0.764, 0.545, 0.776, 0.778],
        "ionosphere": [0.778, 0.831, 0.831, 0.489, 0.836, 0.829],
        "sonar": [0.724, 0.733, 0.729, 0.496, 0.742, 0.740],
        "ozone_onehr": [0.625, 0.710, 0.711, 0.561, 0.709, 0.702],
        "segmentation": [0.864, 0.889, 0.895, 0.541, 0.879, 0.960],
        "vehicle": [0.581, 0.657, 0.656, 0.445, 0.665, 0.667],
        "pendigits": [0.946, 0.957, 0.742, 0.960, 0.972, 0.974],
        "breast": [0.915, 0.930, 0.950, 0.742, 0.943, 0.953],
        "yeast": [0.602, 0.703, 0.705, 0.539, 0.707, 0.653],
        "ecoli": [0.887, 0.937, 0.710, 0.509, 0.950, 0.923],
        "heart_statlog": [0.755, 0.782, 0.764, 0.627, 0.776, 0.770],
        "letter": [0.762, 0.936, 0.764, 0.545, 0.878, 0.870],
        "diabetes": [0.569, 0.709, 0.637, 0.445, 0.662, 0.652],
        "cifar10_horse": [0.528, 0.522, 0.529, 0.510, 0.533, 0.555],
    },
    orient="index",
    columns=list(PAPERS_METHODS),
)
UCI = PUBLISHED.index.drop("cifar10_horse")
TITLES = {"balanced_accuracy": "Balanced accuracy", "roc_auc": "ROC AUC"}


def papers_sets(data):
    return {name: load(data / "manifold" / f"{name}.npz") for name in PUBLISHED.index}


def draw_critical_difference(axes, title, methods, test):
    """Demšar's diagram: a bar joins methods that Nemenyi's test cannot tell apart."""
    order = np.argsort(test.mean_ranks)
    ranks, count = test.mean_ranks[order], len(order)
    for place, (rank, method) in enumerate(zip(ranks, methods[order], strict=True)):
        left = place < count / 2
        edge, depth = (
            (0.9, -1 - 0.4 * place) if left else (count + 0.1, 0.4 * (place - count) - 0.6)
        )
        axes.plot([rank, rank, edge], [0, depth, depth], color="0.4", linewidth=1)
        axes.text(
            edge, depth, f" {method} {rank:.2f} ", ha="right" if left else "left", va="center"
        )
    reach = np.searchsorted(ranks, ranks + test.critical_difference, side="right") - 1
    groups = [(i, j) for i, j in enumerate(reach) if j > i and (i == 0 or j > reach[i - 1])]
    for level, group in enumerate(groups):
        axes.plot(ranks[list(group)], [-0.2 - 0.18 * level] * 2, color="C0", linewidth=4)
    axes.set(xlim=(-0.2, count + 1.2), ylim=(-2.1, 0), xticks=range(1, count + 1), yticks=[])
    axes.set_title(f"{title}: mean rank (critical difference {test.critical_difference:.2f})")
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.spines["top"].set_bounds(1, count)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--diagram", type=Path, default=Path("critical-difference.png"))
    options = arguments.parse_args()
    runs, sets = Runs(options.trials, options.cache), papers_sets(options.data)
    scores = pd.concat(
        [
            runs.scores(sets, RARE_ROWS, PAPERS_METHODS),
            runs.scores({name: sets[name] for name in UCI}, RARE_ROWS, FURTHER_METHODS),
        ]
    )
    tables = {title: by_set(scores, metric) for metric, title in TITLES.items()}
    means = {"Published": PUBLISHED} | tables
    means = pd.DataFrame({title: table.loc[UCI].mean() for title, table in means.items()})
    print_table("Means over the 16 UCI sets", means.loc[scores.index.unique("method")])

    tables = {title: table[PUBLISHED.columns] for title, table in tables.items()}
    beside = tables["Balanced accuracy"].map("{:.3f}".format) + PUBLISHED.map(" ({:.3f})".format)
    print_table("Balanced accuracy (published)", beside)
    print_table("ROC AUC", tables["ROC AUC"])

    wins = {}
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    for axes, (title, table) in zip(figure.subplots(2), tables.items(), strict=True):
        test = friedman_nemenyi(table)
        draw_critical_difference(axes, title, table.columns, test)
        wins[title] = table.idxmax(axis=1).value_counts().reindex(table.columns, fill_value=0)
        print(f"\n{title}: Friedman's p = {test.p_value:.1e}")
        print_table("Nemenyi's p", pd.DataFrame(test.pairwise_p, table.columns, table.columns))
    print_table("Sets won, of 17", pd.DataFrame(wins).T)
    figure.savefig(options.diagram, dpi=100)


if __name__ == "__main__":
    main()
