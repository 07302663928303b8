"""Which tables publish.py makes from which result files. A new table is one more entry."""
# ruff: noqa: E501

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    study: str
    """The result file's name."""
    command: str
    rows: str
    """The columns that name a row, separated by spaces."""
    values: str
    """The columns of figures, separated by commas."""
    caption: str
    across: str = ""
    """With one column of figures: the column whose values become the headings."""
    only: dict[str, list] = field(default_factory=dict)
    """The values to keep of some columns, in the order in which to show them."""
    form: str = ".2f"


LABELS = {
    "kc_houses": "Houses",
    "weather": "Weather",
    "flights": "Flights",
    "adult": "Adult",
    "emotions": "Emotions",
    "enron": "Enron",
    "credit": "Credit",
    "titanic": "Titanic",
    "Base": "No resampling",
    "Baseline": "No resampling",
    "DAE": "Autoencoder",
    "DAE over PCA": "Autoencoder over PCA",
    "gmean": "G-mean",
    "roc_auc": "ROC AUC",
    "recall": "Recall at 1% false alarms",
    "broken_without_search": "Search off",
    "broken": "Default",
    "worst_broken": "Worst share broken",
    "csv": "CSV",
    "parquet": "Parquet",
    "input_gb": "Input, GB",
    "output_gb": "Output, GB",
    "peak_mb": "Peak, MB",
    "pandas and SMOTE": "pandas and SMOTE",
    "smote_takes": "SMOTE takes",
    "imports_s": "Imports",
    "median_ms": "Median, ms",
    "first_call_s": "First call",
    "chess_krk": "Chess",
    "anuran_calls": "Frog calls",
    "debian_packages": "Text",
    "ecg_five_days": "Heartbeats",
    "japanese_vowels": "Vowels",
    "rare_classifier": "RareClassifier",
    "local": "In memory",
    "streamed": "Streamed",
    "dask": "Dask",
    "spark": "Spark",
    "logistic": "Logistic regression",
    "boosting": "Boosting",
    "greedy": "Greedy boosting",
    "forest": "Forest",
    "kernel": "Kernel ridge",
    "linear": "Logistic regression",
    "novelty": "Distance",
    "residuals": "Residuals",
    "extra_trees": "Extra trees",
    "lightgbm": "LightGBM",
    "set aside": "Set aside",
    "tuning": "Tuning",
    "planted-0.85": "Simulated",
    "Long tail, anuran_calls": "Long tail, frog calls",
    "Long tail, chess_krk": "Long tail, chess",
    "Long tail, debian_packages": "Long tail, text",
}
FORMATS = {
    "broken_without_search": ".0%",
    "broken": ".1%",
    "worst_broken": ".0%",
    "copies": ".0%",
    "peak_mb": ",.0f",
    "median_ms": ".0f",
}

AP = "average_precision"
RANKING, PAPERS = f"roc_auc, {AP}, recall", f"gmean, roc_auc, {AP}"
SET_ASIDE = {"part": ["set aside"], "noise": [0.0]}
EVERY_SET = {"part": ["all"]}
TREES = {"classifier": ["extra_trees", "lightgbm"]}
HEADLINE_METHODS = [
    "RareClassifier",
    "CatBoost",
    "SMOTE, extra trees",
    "Extra trees, moved threshold",
]
REAL_SCALE = "real_scale.py DATA scores.csv"

# fmt: off
SECTIONS = {
    "headline": [
        Table("real_scale", REAL_SCALE, "m method", RANKING,
              "These are means over 14 public sets that were left out of `RareClassifier`'s tuning (13 at m = 20), with m minority rows and up to 2,000 majority rows. CatBoost has class weights. The picture shows the same sets, with fewer trials at its other points.",
              only={"m": [5, 20], "method": HEADLINE_METHODS} | SET_ASIDE),
    ],
    "detector": [
        Table("real_scale", REAL_SCALE, "m method", RANKING,
              "On the set-aside sets it is level with or ahead of the best rival for each set, which is picked on the test rows, as no user can do.",
              only={"m": [5, 20], "method": [*HEADLINE_METHODS, "Best rival for each set"]} | SET_ASIDE),
        Table("real_scale", f"{REAL_SCALE} --m 1 2 100 all --trials 0 2", "method", AP,
              "Its lead in average precision shrinks as m grows. With one minority row, a single rival is ahead.",
              "m", {"m": [1, 2, 100, "all"], "method": ["RareClassifier", "Best single rival"]} | SET_ASIDE),
        Table("real_scale", f"{REAL_SCALE} --noise --trials 0 2", "method", AP,
              "The lead in average precision holds if 2% of the training majority is secretly minority.",
              "m", {"m": [5, 20], "method": ["RareClassifier", "Best single rival"]} | SET_ASIDE | {"noise": [0.02]}),
        Table("ablation", "ablation.py DATA", "member", AP,
              "This is the average precision that it loses on the tuning sets without one member. The others make up for most of it.", "m", form="z.3f"),
        Table("rare_cases", "rare_cases.py DATA tables flights tails --trials 10", "case", "RareClassifier, best_rival",
              "On other data, all seen in tuning, its average precision is level with the best rival's or above it. In a long tail, class sizes fall from 300 to 2."),
    ],
    "oversampler": [
        Table("papers_protocol", "quality.py DATA --sets unseen --m 4 25 --trials 10", "m method", PAPERS,
              "These are the unseen tables, by the papers' protocol.", only={"sets": ["unseen"]}),
        Table("harm_real", "harm.py DATA real --m 20 50 100", "classifier m", AP,
              "At real scale the gain in average precision is small, and gone by m = 100. These are means over all sets.", "method", TREES | EVERY_SET),
        Table("harm_real", "harm.py DATA real --m 20 50 100", "classifier method", f"{AP}, recall",
              "On the sets left out of the tuning at real scale (m = 20), it is smaller still, and recall is about level.",
              only=TREES | {"part": ["set aside"], "m": [20], "method": ["No resampling", "SMOTE", "Oversampler"]}),
        Table("harm_real", "harm.py DATA real --m 20 50 100", "classifier m", "harmed",
              "On this many sets, a method's average precision is over 0.03 below that without resampling.",
              "method", TREES | EVERY_SET | {"method": ["SMOTE", "Oversampler"]}),
        Table("harm_flights", "harm.py DATA flights --m 50", "method", f"roc_auc, {AP}",
              "Here LightGBM learns from 50 cancelled flights before May, and is tested on later months.", only=EVERY_SET | {"m": [50]}),
        Table("mixed_tables", "mixed_tables.py DATA --trials 10", "classifier method", AP,
              "On Titanic, Adult and credit scoring as raw tables, its mean average precision is above SMOTENC's. On Adult alone, boosting is only level with SMOTENC from m = 10.", "m"),
        Table("resampled_classifier", "quality.py DATA --m 4 10 --trials 5 --classifiers modern --methods moved_threshold resampled_classifier", "m method", PAPERS,
              "`ResampledClassifier` is ahead of a moved threshold on the papers' sets and splits, as a mean over logistic regression, a random forest and boosting."),
    ],
    "kinds": [
        Table("harm_tails", "harm.py DATA tails", "set", AP, "This is macro average precision in long tails.", "method", EVERY_SET),
        Table("multilabel", "multilabel.py DATA", "set classifier labels", AP,
              "With several labels, trees gain on the emotions, where two labels are thinned to eight rows. Enron's words and logistic regression lose a little.", "method"),
        Table("pictures", "pictures.py DATA", "set m", "roc_auc", "On pictures, by the papers' protocol, the gain in ROC AUC is large with 4 examples and small with 25.", "method",
              {"method": ["SMOTE", "Oversampler"], "set": ["MNIST", "COIL-20", "CIFAR-10, grey"]}),
        Table("series", "series.py DATA", "method", "extra_trees, convolutions, roughness",
              "On five sets of time series (m = 4), the first two figures are classifiers' average precision. Real minority series have a roughness of 1.", only={"set": ["All five"]}),
        Table("series", "series.py DATA", "set", "extra_trees, convolutions, rare_classifier",
              "These two sets were left out of the method's tuning. On the vowels, `RareClassifier` is behind those classifiers with `Oversampler`.",
              only={"set": ["ecg_five_days", "japanese_vowels"]}),
        Table("spectra", "spectra_study.py DATA", "method", "missed",
              "On semi-synthetic spectra, this is the share of sources missed at 1 false alarm in 1,000, by strength in standard deviations. The monitoring stations' rule is told the isotopes. The SVM and the network (MLP) train on fewer backgrounds than `RareClassifier`. On the strongest sources, the SVM does better without `SpectraOversampler`.",
              "strength", form=".0%"),
    ],
    "rules": [
        Table("rules", "rules.py DATA tables", "table", "broken_without_search, broken, copies",
              "This is the share of new rows, from four minority rows, that break a rule which a separate brute-force search finds. Tight rules force copies.", only={"m": [4]}),
        Table("other_rules", "rules.py DATA others", "tables", "cases, cases_with_a_broken_row, worst_broken",
              "On numeric tables, a rule that few sampled rows show can be missed."),
        Table("false_rules", "rules.py DATA chance", "trials", "tables_given_a_rule",
              "Simulated tables of independent columns should get no rule."),
    ],
    "compare": [
        Table("advice", "advice.py DATA advice.csv --sets aside", "tables m", "advice, RareClassifier, highest_scorer",
              "This is balanced accuracy on fresh rows, with one table to a trial. The simulated tables plant a better rival. On few rows the advice can miss one.",
              only={"tables": ["set aside", "planted-0.85"], "m": [5, 25, 100]}),
        Table("verdict", "verdict.py", "planted_gain m", "true_gain, claimed, trials",
              "On simulated tables the verdict claimed no false gain, but it missed most small ones. The true gain is in balanced accuracy, and the informed sampler knows the minority's distribution."),
    ],
    "papers": [
        Table("paper_table3", "reproduce_table3.py DATA", "method", "published, balanced_accuracy, roc_auc",
              "The manifold paper's Table 3 (16 sets, m = 25) mostly reproduces, but its \"AUC\" is balanced accuracy. PCA beats the autoencoder, and removing Tomek links does no harm.",
              only={"method": ["Base", "SMOTE", "Tomek", "PCA", "DAE"]}, form=".3f"),
        Table("conformance", "reproduce_conformance.py DATA", "lead", "published, rare rows, whole set",
              "Its conformance score predicts neither lead: over 33 sets, these correlations are within chance. The paper does not say which rows it tests, nor how it augments 16 sets, which here get 64 random nonlinear columns.", only={"estimator": ["Comp"]}, form=".1f"),
        Table("manifolds", "manifolds.py", "shape m", "distance",
              "From 25 points, its methods' rows lie further from its simulated shapes than SMOTE's do. Local PCA, tuned on other draws of these shapes, follows both from 200.",
              "method", {"method": ["SMOTE", "PCA", "Autoencoder", "Local PCA"], "shape": ["Helix", "Swiss roll"]}),
        Table("swim_slides", "reproduce_slides.py DATA", "scores", "Baseline, Best alternative, SWIM",
              "SWIM's lead in g-mean (24 sets, m = 4) reproduces. The slides' level needs each set's best classifier and setting, chosen on the test rows.", only={"m": [4]}),
    ],
    "samplers": [
        Table("speed_summary", "speed.py drawn --seed 8411 --cases 96", "smote_takes", "cases, geometric_mean, least, greatest_peak",
              "This is `Oversampler`'s speed over SMOTE's, with container, dtypes, size, classes and sparsity drawn at random. The peak is extra memory over the output's size.", form=".1f"),
        Table("speed_shapes", "speed.py shapes", "shape", "times_as_fast",
              "This is the same ratio on float arrays of majority + minority rows × columns.", "method", only={"method": ["Oversampler"]}, form=".1f"),
        Table("speed_real", "speed_real.py DATA", "majority rules", "median_ms, geometric_mean, least",
              "Real tables often hold rules. These are the 42 real-scale sets, also redrawn up to 100,000 rows."),
    ],
    "first": [
        Table("speed_first", "speed.py first", "process", "imports_s, first_call_s", "These are seconds in a new process.", form=".1f"),
    ],
    "command": [
        Table("command_speed", "command_speed.py", "format rows", "upwell, pandas and SMOTE",
              "These are the seconds that a new process takes to balance a file of 30 columns.", form=".0f"),
    ],
    "scoring": [
        Table("rare_speed", "rare_cases.py DATA speed --trials 1", "job beside", "ratio",
              "This is its processor time over another model's, on 30 columns.", form=".1f"),
    ],
    "growth": [
        Table("growth", "growth.py", "job", "seconds", "These are processor seconds, from a table of 1,000 rows, 20 columns and two classes.", "size", form=".1f"),
    ],
    "memory": [
        Table("scaling", "scaling.py resample", "run", "driver_mb",
              "This is the Python driver's peak in MB, by the number of rows, while a Parquet table of eight columns is balanced. All runs wrote the same cells.", "rows", form=",.0f"),
        Table("scaling_classifier", "scaling.py classify", "run", "driver_mb",
              "This is the same while `RareClassifier` is fitted on that table, and scores all its rows.", "rows", form=",.0f"),
        Table("streaming", "streaming.py --gigabytes 1.5", "format", "input_gb, output_gb, peak_mb",
              "`upwell resample` also stays small on files of 30 columns.", form=".1f"),
    ],
}
# fmt: on
