"""A denoising autoencoder with one hidden layer and a linear output, trained by Adam.

Rows and hidden units end in a constant 1, whose weights are the biases. A net is thus a pair of
matrices of one shape: the paper's W with b, and the transpose of its W' with b'. The kernels use
loops, since Numba takes far longer to compile array expressions.
"""

import numpy as np

from upwell.runtime.compiler import kernel
from upwell.runtime.random import normals, subkey
from upwell.runtime.types import Matrix

BATCH_ROWS = 32
LEARNING_RATE = 0.02


@kernel(allocates=True, fastmath=True, error_model="numpy")
def encode(net: Matrix, rows: Matrix, noise: float, key: int) -> tuple[Matrix, Matrix]:
    """The rows with noise added, and f(x) of equation 3 for those."""
    noisy = normals(key, len(rows), rows.shape[1])
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            noisy[i, j] = rows[i, j] + np.float32(noise) * noisy[i, j]
        noisy[i, -1] = 1
    hidden = np.dot(noisy, net[0])
    units = hidden.reshape(-1)
    for i in range(units.size):  # Unlike tanh, this sigmoid runs in SIMD.
        units[i] /= np.sqrt(np.float32(1) + units[i] * units[i])
    hidden[:, -1] = 1
    return noisy, hidden


@kernel(allocates=True, fastmath=True, error_model="numpy")
def gradient(net: Matrix, rows: Matrix, noise: float, key: int) -> Matrix:
    """Of half the summed squared error between `rows` and the net's output for noisy copies."""
    noisy, hidden = encode(net, rows, noise, key)
    errors = np.dot(hidden, net[1].T)
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            errors[i, j] -= rows[i, j]
    back = np.dot(errors, net[1])
    for i in range(len(rows)):
        for j in range(hidden.shape[1]):
            squashing = np.abs(np.float32(1) - hidden[i, j] * hidden[i, j])  # f' = (1 - f²)^1.5
            back[i, j] *= squashing * np.sqrt(squashing)
    slopes = np.empty_like(net)
    np.dot(noisy.T, back, slopes[0])
    np.dot(errors.T, hidden, slopes[1])
    return slopes


def train(rows: Matrix, hidden: int, epochs: int, noise: float, key: int) -> Matrix:
    """A net that restores `rows` from copies with Gaussian noise added."""
    rng, width = np.random.default_rng(key), rows.shape[1] - 1
    net = np.zeros((2, width + 1, hidden + 1), np.float32)
    net[0, :-1, :-1] = rng.normal(scale=width**-0.5, size=(width, hidden))
    net[0, -1, :-1] = rng.normal(scale=0.5, size=hidden)
    net[1, :-1, :-1] = rng.normal(scale=0.1 * hidden**-0.5, size=(hidden, width)).T
    net[1, -1, -1] = 1
    _descend(net, rows, epochs, noise, key)
    return net


@kernel(allocates=True, fastmath=True, error_model="numpy")
def _descend(net: Matrix, rows: Matrix, epochs: int, noise: float, key: int) -> None:
    f, weights = np.float32, net.reshape(-1)
    batches = (len(rows) + BATCH_ROWS - 1) // BATCH_ROWS
    steps = epochs * batches
    mean, square = np.zeros_like(weights), np.zeros_like(weights)  # Adam's two moments
    for step in range(steps):
        batch = step % batches
        clean = rows[batch * len(rows) // batches : (batch + 1) * len(rows) // batches]
        slope = gradient(net, clean, noise, subkey(key, step)).reshape(-1)
        # The rate falls to 0, so that the last batches' noise does not stay in the weights.
        unbias = np.sqrt(1 - 0.99 ** (step + 1.0)) / (1 - 0.9 ** (step + 1.0))
        rate = f(LEARNING_RATE * unbias * min(1.0, 2 - 2 * step / steps))
        for i in range(weights.size):
            mean[i] += f(0.1) * (slope[i] - mean[i])
            square[i] += f(0.01) * (slope[i] * slope[i] - square[i])
            weights[i] -= rate * mean[i] / np.sqrt(square[i] + f(1e-12))
