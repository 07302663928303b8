"""A denoising autoencoder with one hidden layer and a linear output, trained by Adam."""

import numpy as np

from upwell.runtime.compiler import kernel
from upwell.runtime.random import normals, subkey
from upwell.runtime.types import Matrix

BATCH_ROWS = 32
LEARNING_RATE = 0.02

Layers = tuple[Matrix, Matrix, Matrix, Matrix]


@kernel()
def layers(parameters: Matrix, width: int) -> Layers:
    """The paper's W, b, W' and b', as views of one vector."""
    hidden = (parameters.size - width) // (2 * width + 1)
    size = width * hidden
    return (
        parameters[:size].reshape(width, hidden),
        parameters[size : size + hidden],
        parameters[size + hidden : -width].reshape(hidden, width),
        parameters[-width:],
    )


@kernel(fastmath=True, error_model="numpy")
def _affine(rows: Matrix, weights: Matrix, bias: Matrix) -> Matrix:
    out = np.dot(rows, weights)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] += bias[j]
    return out


@kernel(fastmath=True, error_model="numpy")
def encode(parameters: Matrix, rows: Matrix) -> Matrix:
    """f(x) of equation 3. The sigmoid is z / sqrt(1 + z²), which unlike tanh runs in SIMD."""
    weights, bias, _, _ = layers(parameters, rows.shape[1])
    hidden = _affine(rows, weights, bias)
    flat = hidden.reshape(-1)
    for i in range(flat.size):
        flat[i] /= np.sqrt(np.float32(1) + flat[i] * flat[i])
    return hidden


def reconstruct(parameters: Matrix, rows: Matrix) -> Matrix:
    """g(f(x)) of equation 3."""
    _, _, weights, bias = layers(parameters, rows.shape[1])
    return encode(parameters, rows) @ weights + bias


@kernel(fastmath=True, error_model="numpy")
def gradient(parameters: Matrix, noisy: Matrix, clean: Matrix) -> Matrix:
    """The gradient of half the summed squared error between g(f(noisy)) and `clean`."""
    count, width = clean.shape
    _, _, decoder, decoder_bias = layers(parameters, width)
    out = np.zeros_like(parameters)
    d_encoder, d_encoder_bias, d_decoder, d_decoder_bias = layers(out, width)

    hidden = encode(parameters, noisy)
    errors = _affine(hidden, decoder, decoder_bias)
    for i in range(count):
        for j in range(width):
            errors[i, j] -= clean[i, j]
            d_decoder_bias[j] += errors[i, j]
    np.dot(hidden.T, errors, d_decoder)

    back = np.dot(errors, decoder.T)
    for i in range(count):
        for j in range(hidden.shape[1]):
            squashing = np.abs(np.float32(1) - hidden[i, j] * hidden[i, j])  # f' = (1 - f²)^1.5
            back[i, j] *= squashing * np.sqrt(squashing)
            d_encoder_bias[j] += back[i, j]
    np.dot(noisy.T, back, d_encoder)
    return out


def train(rows: Matrix, hidden: int, epochs: int, noise: float, key: int) -> Matrix:
    """The parameters of a net that restores `rows` from copies with Gaussian noise added."""
    width = rows.shape[1]
    parameters = np.zeros(2 * width * hidden + hidden + width, np.float32)
    encoder, bias, decoder, _ = layers(parameters, width)
    rng = np.random.default_rng(key)
    encoder[:] = rng.normal(scale=width**-0.5, size=encoder.shape)
    bias[:] = rng.normal(scale=0.5, size=hidden)
    decoder[:] = rng.normal(scale=0.1 * hidden**-0.5, size=decoder.shape)
    _descend(parameters, rows, epochs, np.float32(noise), key)
    return parameters


@kernel(fastmath=True, error_model="numpy")
def _descend(parameters: Matrix, rows: Matrix, epochs: int, noise: np.float32, key: int) -> None:
    f = np.float32
    count, width = rows.shape
    batches = (count + BATCH_ROWS - 1) // BATCH_ROWS
    steps = epochs * batches
    mean, square = np.zeros_like(parameters), np.zeros_like(parameters)  # Adam's two moments
    for step in range(steps):
        batch = step % batches
        clean = rows[batch * count // batches : (batch + 1) * count // batches]
        noisy = normals(subkey(key, step), len(clean), width)
        for i in range(len(clean)):
            for j in range(width):
                noisy[i, j] = clean[i, j] + noise * noisy[i, j]
        slope = gradient(parameters, noisy, clean)

        # The rate falls to 0, so that the last batches' noise does not stay in the weights.
        unbias = np.sqrt(1 - 0.99 ** (step + 1.0)) / (1 - 0.9 ** (step + 1.0))
        rate = f(LEARNING_RATE * unbias * min(1.0, 2 - 2 * step / steps))
        for i in range(parameters.size):
            mean[i] += f(0.1) * (slope[i] - mean[i])
            square[i] += f(0.01) * (slope[i] * slope[i] - square[i])
            parameters[i] -= rate * mean[i] / np.sqrt(square[i] + f(1e-12))
