"""Generated stand-ins for data whose licences keep it out of the documentation."""

import numpy as np


def arch(position):
    """A curve in the plane that bends back on itself."""
    angle = np.pi * (1.5 * position - 0.25)
    return np.column_stack([np.cos(angle) * (1 + 0.4 * position), np.sin(angle)])


def _render(balls, angle, height=38, width=50):
    """Shaded balls (x, y, radius) in a vertical plane, which is turned about the vertical."""
    up, across = np.mgrid[1.2 : -1.2 : 2j * height, -1.6 : 1.6 : 2j * width]
    x, y, radius = (column[:, None, None] for column in np.transpose(balls))
    dx, dy = (across - x * np.cos(angle)) / radius, (up - y) / radius
    dz = np.sqrt(np.maximum(1 - dx**2 - dy**2, 0))
    front = np.where(dz > 0, x * np.sin(angle) + radius * dz, -np.inf).argmax(axis=0)[None]
    light = np.where(dz > 0, 70 + 180 * np.maximum(0.75 * dz + 0.5 * dy - 0.4 * dx, 0), 15)
    return np.take_along_axis(light, front, 0).reshape(height, 2, width, 2).mean(axis=(1, 3))


def _vessel(body, spout, handle):
    along = np.linspace(0, 1, 12)
    turn = np.pi * (1.1 * along - 0.55)
    return [
        (0, -0.15, body),
        (0, body - 0.08, 0.13),
        *zip(0.8 * body + spout * along, -0.3 + 0.8 * along**1.5, 0.2 - 0.1 * along, strict=True),
        *((-0.9 * body - handle * np.cos(t), -0.1 + 0.42 * np.sin(t), 0.1) for t in turn),
    ]


def turning_teapot():
    """100 views of a drawn teapot, and views of smaller pots as the common class."""
    rng = np.random.default_rng(0)
    teapot = [_render(_vessel(0.8, 0.75, 0.6), a) for a in np.linspace(0, 2 * np.pi, 100, False)]
    pots = [_vessel(*rng.uniform([0.45, 0, 0], [0.65, 0.5, 0.4])) for _ in range(5)]
    others = [_render(pot, a) for pot in pots for a in rng.uniform(0, 2 * np.pi, 30)]
    return np.array(teapot), np.array(others)


def simulated_beats():
    """300 heartbeats and 4 with a wide complex and an inverted last wave, and their classes."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [300, 4])
    shift, pace, gain = rng.normal([0.4, 1, 1], [0.04, 0.1, 0.1], (len(y), 3)).T[:, :, None]
    time, odd = (np.linspace(0, 1, 140) - shift) * pace, y[:, None]

    def wave(at, width):
        return np.exp(-(((time - at) / width) ** 2))

    beats = 0.15 * wave(-0.2, 0.04) + wave(0, 0.015 + 0.015 * odd) - 0.3 * wave(0.05, 0.02)
    beats += (0.3 - 0.6 * odd) * wave(0.3, 0.06)
    return (gain * beats + rng.normal(0, 0.012, beats.shape))[:, None], y


def simulated_spectra():
    """600 backgrounds and 8 spectra with a line at 662 keV: counts, classes and energies."""
    rng = np.random.default_rng(0)
    kev = np.arange(256) * 6.0

    def line(energy):
        return np.exp(-(((kev - energy) / (0.8 * np.sqrt(energy))) ** 2) / 2)

    background = 90 * np.exp(-kev / 190) * (1 - np.exp(-((kev / 70) ** 2))) + 1.2 * line(1461) + 0.3
    source = 14 * line(662) + 4 / (1 + np.exp((kev - 470) / 25)) * (kev > 30)
    y = np.repeat([0, 1], [600, 8])
    level, strength = rng.lognormal(0, [[[0.1]], [[0.3]]], (2, len(y), 1))
    return rng.poisson(level * background + y[:, None] * strength * source), y, kev
