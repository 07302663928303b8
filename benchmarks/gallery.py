"""Draw the gallery.

python benchmarks/gallery.py docs/img            # from generated and scikit-learn data
python benchmarks/gallery.py FOLDER --data DATA  # from MNIST, the teapot, spectra and series
"""

import argparse
from pathlib import Path

import numpy as np
from gallery_data import arch, simulated_beats, simulated_spectra, turning_teapot
from imblearn.over_sampling import SMOTE
from manifolds import HELIX, SWISS_ROLL, new_rows
from matplotlib.figure import Figure
from pictures import fours, new_pictures, teapots
from PIL import Image
from series import oversampler, smote, split
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import upwell
from upwell.evaluation.compare.baselines import KernelJitter

REAL, NEW, FAINT = "#1a1a1a", "#e8710a", "#9db4cc"


def panels(rows, columns, size, **options):
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def manifold_samplers():
    return {
        "SMOTE": SMOTE(),
        "Kernel jitter": KernelJitter(),
        "PCAOversampler": upwell.PCAOversampler(),
        "DAEOversampler": upwell.DAEOversampler(),
        "KernelPCAOversampler": upwell.KernelPCAOversampler(),
        "LocalPCAOversampler": upwell.LocalPCAOversampler(),
    }


def draw_points(real, outline, samplers, size=(9, 5.6), view=None):
    """Real and new points over the true shape. `view` is the camera's for three dimensions."""
    options = {"subplot_kw": {"projection": "3d"}} if view else {"sharex": True, "sharey": True}
    figure, axes = panels(2, len(samplers) // 2, size, **options)
    for axis, (name, sampler) in zip(axes, samplers.items(), strict=True):
        new = new_rows(sampler, real, 300, np.random.default_rng(0))
        shown = slice(3 if view else 2)
        axis.plot(*outline.T[shown], color=FAINT, linewidth=2)
        axis.plot(*new.T[shown], ".", color=NEW, markersize=3)
        axis.plot(*real.T[shown], "o", color=REAL, markersize=3.5)
        axis.set(title=name, xticks=[], yticks=[])
        if view:
            axis.view_init(*view)
            axis.set_box_aspect(None, zoom=1.15)
            axis.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6), zlim=(-0.5, 6.8), zticks=[])
    return figure


def draw_curve():
    samplers = {"SMOTE, k = 3": SMOTE(k_neighbors=3), "SMOTE, k = 7": SMOTE(k_neighbors=7)}
    samplers |= {name: each for name, each in manifold_samplers().items() if name != "SMOTE"}
    samplers["Oversampler"] = upwell.Oversampler()
    rng = np.random.default_rng(0)
    real = arch((np.arange(16) + rng.random(16)) / 16) + rng.normal(0, 0.015, (16, 2))
    return draw_points(real, arch(np.linspace(0, 1, 200)), samplers, size=(11, 5))


def draw_shape(shape, points, view=None):
    real = shape.sample(points, np.random.default_rng(0))
    return draw_points(real, shape.curve(np.linspace(0, 1, 300)), manifold_samplers(), view=view)


def draw_boundary():
    rng = np.random.default_rng(0)
    common = rng.multivariate_normal([0, 0], [[1, 0.45], [0.45, 0.6]], 200)
    rare = rng.multivariate_normal([-1.1, 1.7], [[0.9, 0.45], [0.45, 0.4]], 203)
    X, y = np.vstack([common, rare[:3]]), np.repeat([0, 1], [200, 3])
    samplers = {
        "No resampling": None,
        "SMOTE": SMOTE(k_neighbors=2),
        "Kernel jitter": KernelJitter(),
        "SWIM": upwell.SWIM(),
        "PCAOversampler": upwell.PCAOversampler(),
        "Oversampler": upwell.Oversampler(),
    }
    across, up = np.meshgrid(np.linspace(-4, 3.5, 120), np.linspace(-2.5, 4, 120))
    figure, axes = panels(2, 3, (9, 6.2))
    for axis, (name, sampler) in zip(axes, samplers.items(), strict=True):
        rows, labels = sampler.set_params(random_state=0).fit_resample(X, y) if sampler else (X, y)
        model = SVC().fit(rows, labels)
        side = model.decision_function(np.column_stack([across.ravel(), up.ravel()]))
        axis.contourf(across, up, side.reshape(up.shape), [0, 1e9], colors=["#fde9d3"])
        axis.plot(*common.T, ".", color=FAINT, markersize=4)
        axis.plot(*rare[3:].T, "+", color="#777777", markersize=3, markeredgewidth=0.5)
        axis.plot(*rows[len(X) :].T, ".", color=NEW, markersize=3)
        axis.plot(*rare[:3].T, "o", color=REAL)
        found, alarms = model.predict(rare[3:]).mean(), model.predict(common).mean()
        title = f"{name}\nfinds {found:.0%}, flags {alarms:.0%} of common"
        axis.set(title=title, xticks=[], yticks=[], xlim=(-4, 3.5), ylim=(-2.5, 4))
    return figure


def draw_pictures(target, others, m, columns):
    rng = np.random.default_rng(0)
    rare, common = rng.permutation(target)[:m], rng.permutation(others)[:250]
    rows = {"Training": rare} | {
        name: new_pictures(name, rare, common, 0)
        for name in ("SMOTE", "Kernel jitter", "PCAOversampler")
    }
    rows["DAEOversampler"] = new_pictures(upwell.DAEOversampler(), rare, common, 0)
    rows["Oversampler"] = new_pictures("Oversampler", rare, common, 0)
    height = 7.5 / columns * rare.shape[1] / rare.shape[2] + 0.1
    figure, axes = panels(len(rows), 1, (9, len(rows) * height))
    for axis, (name, pictures) in zip(axes, rows.items(), strict=True):
        strip = np.hstack(pictures[:columns])
        axis.imshow(strip, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        axis.set(xticks=[], yticks=[])
        axis.set_ylabel(name, rotation=0, ha="right", va="center")
    return figure


def draw_spectra(X, y, kev, first_title):
    """One spectrum from each method, over the mean background."""
    samplers = {"SMOTE": SMOTE(), "Kernel jitter": KernelJitter()}
    samplers["SpectraOversampler"] = upwell.SpectraOversampler()
    rows = {first_title: X[y == 1]}
    for name, sampler in samplers.items():
        rows[name] = sampler.set_params(random_state=0).fit_resample(X * 1.0, y)[0][len(X) :]
    figure, axes = panels(2, 2, (9, 5), sharex=True, sharey=True)
    for axis, (name, spectra) in zip(axes, rows.items(), strict=True):
        typical = spectra[spectra.sum(axis=1).argsort()[len(spectra) // 2]]
        axis.fill_between(kev, X[y == 0].mean(axis=0), color=FAINT, step="mid", linewidth=0)
        color = REAL if name == first_title else NEW
        axis.step(kev, typical, where="mid", color=color, linewidth=0.8)
        axis.set_yscale("symlog", linthresh=4)
        axis.set(title=name, ylim=(-3, 2 * X.max()))
    figure.supxlabel("Energy, keV")
    figure.supylabel("Counts")
    return figure


def draw_series(X, y):
    """The real minority series' first channel, and as many new ones from each method."""
    rows = {"Training": X[y == 1], "SMOTE": smote(X, y, 0), "Oversampler": oversampler(X, y, 0)}
    figure, axes = panels(len(rows), 4, (9, 4.5), sharey=True, sharex=True)
    for line, (name, series) in zip(axes.reshape(-1, 4), rows.items(), strict=True):
        line[0].set_ylabel(name)
        for axis, each in zip(line, series, strict=False):
            axis.plot(each[0], color=REAL if name == "Training" else NEW, linewidth=1)
            axis.set(xticks=[], yticks=[])
    return figure


def small_fours():
    digits = load_digits()
    pictures = digits.images * 255 / 16
    return pictures[digits.target == 4], pictures[digits.target != 4]


def measured_drive(data):
    """One second each from a vehicle's NaI detector that passes a Tc-99m source."""
    with np.load(data / "spectra" / "nai_drive_1024ch.npz") as file:
        rows = (file["label"] != "uncertain") & (file["detector_id"] == file["detector_id"][0])
        kev = file["energy_edges_kev"][0, :300]
        return file["counts"][rows, :300], (file["label"][rows] == "Tc-99m").astype(int), kev


def drawings(data):
    if data:
        return {
            "mnist-fours": lambda: draw_pictures(*fours(data), 25, 16),
            "photographed-teapot": lambda: draw_pictures(*teapots(data), 30, 8),
            "measured-spectra": lambda: draw_spectra(*measured_drive(data), "Measured"),
            "measured-series": lambda: draw_series(*split(data, "epilepsy", 3)[:2]),
        }
    return {
        "curve": draw_curve,
        "helix": lambda: draw_shape(HELIX, 25, view=(15, -60)),
        "swiss-roll": lambda: draw_shape(SWISS_ROLL, 50),
        "boundary": draw_boundary,
        "fours": lambda: draw_pictures(*small_fours(), 25, 14),
        "teapot": lambda: draw_pictures(*turning_teapot(), 30, 8),
        "spectra": lambda: draw_spectra(*simulated_spectra(), "Simulated original"),
        "series": lambda: draw_series(*simulated_beats()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", nargs="+", help="the pictures to draw, such as helix")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, draw in drawings(arguments.data).items():
        if not arguments.only or name in arguments.only:
            path = arguments.output / f"gallery-{name}.png"
            draw().savefig(path, dpi=90, bbox_inches="tight")
            Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
