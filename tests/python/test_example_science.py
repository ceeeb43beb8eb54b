"""The scientific examples print what NumPy computes."""

import subprocess

import numpy as np
import pytest

from support import BUILD

on_every_backend = pytest.mark.parametrize(
    "where",
    [
        pytest.param("host", marks=pytest.mark.runs_on("cpu")),
        pytest.param("device", marks=[pytest.mark.runs_on("gpu", "baseline"), pytest.mark.slow]),
    ],
)


def printed_numbers(example):
    output = subprocess.check_output([BUILD / "bin/examples" / example], text=True, timeout=300)
    return [complex(line.split(" = ")[1]) for line in output.splitlines()]


def poisson_solution(rows=96, columns=128):
    x, y = np.arange(rows)[:, None] * 2 * np.pi / rows, np.arange(columns) * 2 * np.pi / columns
    source = (np.cos(x) ** 2 - np.sin(x) - 4) * np.exp(np.sin(x)) * np.cos(2 * y)
    squares = np.fft.fftfreq(rows, 1 / rows)[:, None] ** 2 + np.fft.fftfreq(columns, 1 / columns) ** 2
    squares[0, 0] = np.inf
    return np.fft.ifft2(-np.fft.fft2(source) / squares).real


def network_overlap(sites=30, bond=6):
    environment = np.ones((1, 1))
    for site in range(sites):
        shape = (len(environment), 2, 1 if site == sites - 1 else bond)
        i = np.arange(np.prod(shape)).reshape(shape)
        bra, ket = (np.exp(1j * (i * i * 0.37 + site + 0.05 * state * (i % 5))) for state in (0, 1))
        environment = np.einsum("ab,asc,bsd->cd", environment, bra.conj(), ket) / (2 * bond)
    return environment.item()


@on_every_backend
def test_poisson_matches_numpy_and_the_exact_solution(where):
    *samples, largest_error = printed_numbers("poisson")
    np.testing.assert_allclose(samples, np.diagonal(poisson_solution())[::24], rtol=0, atol=1e-12)
    assert abs(largest_error) < 1e-12


@on_every_backend
def test_the_tensor_network_matches_numpy(where):
    np.testing.assert_allclose(printed_numbers("tensor_network"), [network_overlap()], rtol=1e-12)
