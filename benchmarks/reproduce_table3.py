"""Table 3 of the manifold paper, in its own metric and in true ROC AUC."""

import pandas as pd
from protocol import load
from reproduce_runs import Runs, by_set, parser
from result_files import write_results

from upwell import DAEOversampler, KernelPCAOversampler, LocalPCAOversampler, PCAOversampler
from upwell.evaluation.compare.baselines import SMOTE, BorderlineSMOTE, SMOTETomek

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
METRICS = ("balanced_accuracy", "roc_auc")


def papers_sets(data):
    return {name: load(data / "manifold" / f"{name}.npz") for name in PUBLISHED.index}


def main():
    options = parser(__doc__).parse_args()
    runs, sets = Runs(options.trials, options.cache), papers_sets(options.data)
    uci = {name: sets[name] for name in UCI}
    scores = runs.scores(uci, RARE_ROWS, PAPERS_METHODS | FURTHER_METHODS)
    means = pd.DataFrame({metric: by_set(scores, metric).mean() for metric in METRICS})
    means.insert(0, "published", PUBLISHED.loc[UCI].mean())
    write_results("paper_table3", means.reset_index(names="method"), options.trials)


if __name__ == "__main__":
    main()
