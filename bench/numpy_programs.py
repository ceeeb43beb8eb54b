"""Five ordinary NumPy programs. numpy_speed.py runs this file as it is, and with its import changed.

Each makes its own data, in NumPy's default float64, and returns a few Python numbers.
"""

from typing import Any

import numpy as np


def kmeans(count: int, features: int = 16, clusters: int = 32, iterations: int = 10) -> list[float]:
    """Lloyd's algorithm on a mixture of Gaussians."""
    rng = np.random.default_rng(0)
    truth = 4 * np.sin(np.arange(clusters * features) ** 2).reshape(clusters, features)
    points = truth[rng.integers(clusters, size=count)] + rng.standard_normal((count, features))
    centres = truth + 0.5
    for _ in range(iterations):
        distances = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
        labels = distances.argmin(axis=1)
        members = (labels[:, None] == np.arange(clusters)).astype(float)
        centres = members.T @ points / np.maximum(members.sum(axis=0), 1)[:, None]
    return [float(distances.min(axis=1).mean()), float(np.abs(centres).mean())]


def heat(side: int, steps: int = 100) -> list[float]:
    """The heat equation on a plate with one hot edge, by explicit steps on slices."""
    u = np.zeros((side, side))
    u[0, :] = 100
    u[side // 4 : side // 2, side // 4 : side // 2] = 50
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return [float(u.mean()), float(u[5, side // 2])]


def reaction(side: int, steps: int = 50) -> list[float]:
    """Gray and Scott's reaction and diffusion on a torus."""

    def laplacian(z: Any) -> Any:
        return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z

    x, y = np.meshgrid(np.linspace(-1, 1, side), np.linspace(-1, 1, side))
    v = 0.25 * np.exp(-20 * (x**2 + y**2))
    u = 1 - 2 * v
    for _ in range(steps):
        reacting = u * v * v
        u += 0.16 * laplacian(u) - reacting + 0.035 * (1 - u)
        v += 0.08 * laplacian(v) + reacting - 0.1 * v
    return [float(u.mean()), float(v.max())]


def denoise(length: int, taps: int = 101, frame: int = 1024) -> list[float]:
    """A low-pass filter over a noisy tone, and then its spectrum by Welch's method."""
    rng = np.random.default_rng(0)
    tone = np.sin(2 * np.pi * 0.01 * np.arange(length))
    signal = tone + rng.normal(0, 0.5, length)
    kernel = np.sinc(0.05 * (np.arange(taps) - taps // 2)) * np.hamming(taps)
    smooth = np.convolve(signal, kernel / kernel.sum(), mode="same")
    frames = smooth.reshape(-1, frame) * np.hanning(frame)
    power = (np.abs(np.fft.rfft(frames)) ** 2).mean(axis=0)
    return [float(np.std(smooth - tone)), float(power.argmax()), float(np.median(np.abs(smooth)))]


def option(paths: int, steps: int = 64) -> list[float]:
    """The price of an Asian option, and a tail of its payoff, by Monte Carlo."""
    rng = np.random.default_rng(0)
    rate, volatility, dt = 0.05, 0.2, 1 / steps
    moves = (rate - volatility**2 / 2) * dt + volatility * np.sqrt(dt) * rng.standard_normal((paths, steps))
    prices = 100 * np.exp(np.cumsum(moves, axis=1))
    payoffs = np.exp(-rate) * np.maximum(prices.mean(axis=1) - 100, 0)
    return [float(payoffs.mean()), float(np.percentile(payoffs, 95))]
