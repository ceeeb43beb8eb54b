"""The programs of numpy_programs.py, line for line in PyTorch. New tensors are float64, on its default device."""

import math

import torch


def kmeans(count: int, features: int = 16, clusters: int = 32, iterations: int = 10) -> list[float]:
    truth = 4 * torch.sin(torch.arange(float(clusters * features)) ** 2).reshape(clusters, features)
    points = truth[torch.randint(clusters, (count,))] + torch.randn(count, features)
    centres = truth + 0.5
    for _ in range(iterations):
        distances = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
        labels = distances.argmin(1)
        members = (labels[:, None] == torch.arange(clusters)).double()
        centres = members.T @ points / members.sum(0).clamp(min=1)[:, None]
    return [float(distances.amin(1).mean()), float(centres.abs().mean())]


def heat(side: int, steps: int = 100) -> list[float]:
    u = torch.zeros(side, side)
    u[0, :] = 100
    u[side // 4 : side // 2, side // 4 : side // 2] = 50
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return [float(u.mean()), float(u[5, side // 2])]


def reaction(side: int, steps: int = 50) -> list[float]:
    def laplacian(z: torch.Tensor) -> torch.Tensor:
        return z.roll(1, 0) + z.roll(-1, 0) + z.roll(1, 1) + z.roll(-1, 1) - 4 * z

    x, y = torch.meshgrid(torch.linspace(-1, 1, side), torch.linspace(-1, 1, side), indexing="xy")
    v = 0.25 * torch.exp(-20 * (x**2 + y**2))
    u = 1 - 2 * v
    for _ in range(steps):
        reacting = u * v * v
        u += 0.16 * laplacian(u) - reacting + 0.035 * (1 - u)
        v += 0.08 * laplacian(v) + reacting - 0.1 * v
    return [float(u.mean()), float(v.max())]


def denoise(length: int, taps: int = 101, frame: int = 1024) -> list[float]:
    tone = torch.sin(2 * math.pi * 0.01 * torch.arange(length))
    signal = tone + 0.5 * torch.randn(length)
    kernel = torch.sinc(0.05 * (torch.arange(taps) - taps // 2)) * torch.hamming_window(taps, periodic=False)
    smooth = torch.conv1d(signal[None], (kernel / kernel.sum())[None, None], padding="same")[0]
    frames = smooth.reshape(-1, frame) * torch.hann_window(frame, periodic=False)
    power = (torch.fft.rfft(frames).abs() ** 2).mean(0)
    return [float((smooth - tone).std()), float(power.argmax()), float(smooth.abs().median())]


def option(paths: int, steps: int = 64) -> list[float]:
    rate, volatility, dt = 0.05, 0.2, 1 / steps
    moves = (rate - volatility**2 / 2) * dt + volatility * math.sqrt(dt) * torch.randn(paths, steps)
    prices = 100 * torch.exp(moves.cumsum(1))
    payoffs = math.exp(-rate) * (prices.mean(1) - 100).clamp(min=0)
    return [float(payoffs.mean()), float(payoffs.quantile(0.95))]
