"""Random numbers against NumPy's: distributions by a two-sample test, and shapes, dtypes and errors exactly."""

import pickle
from typing import Any

import numpy as np
import pytest

import treadle as td
import treadle.numpy as tnp
from numpy_support import host_fallback
from support import counting

COUNT = 3000
PARAMETERS: dict[str, list[tuple[Any, ...]]] = {
    "beta": [([0.05, 2, 300], [0.5, 5, 200])],
    "binomial": [([0, 1, 12, 25, 100, 10**9], [0.5, 0.3, 1, 0.5, 0.85, 0.01])],
    "chisquare": [([0.5, 7],)],
    "choice": [(5,), ([3, 4, 5, 6],)],
    "dirichlet": [([0.1, 1, 6],)],
    "exponential": [([0, 3],)],
    "f": [([1, 9], [4, 30])],
    "gamma": [([0, 0.1, 1, 50], 2)],
    "geometric": [([1, 0.4, 1e-6],)],
    "gumbel": [([1, -4], [2, 0.5])],
    "hypergeometric": [([0, 5, 90, 400, 10**6], [3, 9, 10, 300, 10**7], [2, 6, 70, 200, 5000])],
    "integers": [([0, -5, -(2**63)], [3, 2**40, 2**63 - 1])],
    "laplace": [([1, -4], [2, 0.5])],
    "logistic": [([1, -4], [2, 0.5])],
    "lognormal": [([1, -4], [2, 0.5])],
    "logseries": [([0, 0.5, 0.99],)],
    "multinomial": [(40, [0.1, 0, 0.5, 0.15, 0.25])],
    "multivariate_hypergeometric": [([30, 0, 5, 60, 9], 50)],
    "multivariate_normal": [([1, -2], [[2, -1.5], [-1.5, 3]])],
    "negative_binomial": [([0.5, 20], [0.2, 0.6])],
    "noncentral_chisquare": [([0.5, 3], [1, 40])],
    "noncentral_f": [([2, 5], 9, [0, 6])],
    "normal": [([1, -4], [2, 0.5])],
    "pareto": [([0.5, 3],)],
    "poisson": [([0, 0.2, 9.9, 10, 77, 1e9],)],
    "power": [([0.5, 3],)],
    "random": [()],
    "rayleigh": [([1, 3],)],
    "standard_cauchy": [()],
    "standard_exponential": [()],
    "standard_gamma": [(2.5,)],
    "standard_normal": [()],
    "standard_t": [([1, 10],)],
    "triangular": [(-1, [-1, 0, 3], 3)],
    "uniform": [([1, -4], [2, 5])],
    "vonmises": [([0, 3, -1, 0], [0, 0.5, 20, 1e8])],
    "wald": [([1, 5], [3, 0.2])],
    "weibull": [([0.5, 3],)],
    "zipf": [([1.1, 2, 6],)],
}
WHOLE_PARAMETERS = (
    "choice",
    "dirichlet",
    "multinomial",
    "multivariate_hypergeometric",
    "multivariate_normal",
)


def distance(a: Any, b: Any) -> float:
    """Kolmogorov and Smirnov's, scaled so that samples of one distribution exceed 2.3 once in 20,000 times."""
    places = np.concatenate([a, b])
    below = [np.searchsorted(np.sort(x), places, "right") / len(x) for x in (a, b)]
    return float(np.abs(below[0] - below[1]).max() / np.sqrt(1 / len(a) + 1 / len(b)))


def check_distribution(name: str, source: str = "default_rng") -> None:
    for parameters in PARAMETERS[name]:
        shape = () if name in WHOLE_PARAMETERS else np.broadcast_shapes(*map(np.shape, parameters))
        expected = getattr(getattr(np.random, source)(1), name)(*parameters, size=(10 * COUNT, *shape))
        with host_fallback("error"), counting() as grown:
            drawn = getattr(getattr(tnp.random, source)(1), name)(*parameters, size=(COUNT, *shape))
        assert not grown["bytes_downloaded"] or name == "multivariate_normal"
        assert (type(drawn), drawn.dtype, drawn.shape[1:]) == (
            tnp.ndarray,
            expected.dtype,
            expected.shape[1:],
        )
        got, expected = np.asarray(drawn).reshape(COUNT, -1), expected.reshape(10 * COUNT, -1)
        for ours, theirs in zip(
            [*got.T, got.sum(1).round(9)], [*expected.T, expected.sum(1).round(9)], strict=True
        ):
            assert distance(ours.astype("f4"), theirs.astype("f4")) < 2.3


@pytest.mark.parametrize("name", PARAMETERS)
@pytest.mark.runs_on("cpu")
def test_a_distribution_is_numpys(name: str) -> None:
    check_distribution(name)


@pytest.mark.parametrize("name", [name for name in PARAMETERS if hasattr(np.random, name)])
@pytest.mark.runs_on("cpu")
@pytest.mark.slow
def test_a_distribution_of_the_older_family_is_numpys(name: str) -> None:
    check_distribution(name, "RandomState")


@pytest.mark.parametrize("name", ["choice", "gamma", "poisson"])
@pytest.mark.runs_on("gpu")
@pytest.mark.slow
def test_a_distribution_is_numpys_on_a_gpu(name: str) -> None:
    check_distribution(name)


CALLS = """
g.random() | g.random((2, 3), 'f4') | g.random(out=x) | g.random(2, 'i4') | g.random(()) | g.normal(x)
g.normal(x, 1, 3) | g.normal(0, -1, 2) | g.normal(0, x - 1) | g.normal(x.sum()) | g.uniform(2, 1, 3)
g.poisson(-1, 2) | g.binomial(3, 2, 1) | g.integers(5) | g.integers(1, 1, 2) | g.integers(0, 256, 3, 'u1')
g.integers(0, 257, 3, 'u1') | g.integers(2, size=3, dtype=bool) | g.integers(2**64, size=2, dtype='u8')
g.integers(2**64, size=2) | g.integers(0, 0, 0) | g.integers(0, x.astype(int)) | g.integers([1, 2], 2)
g.integers(-1, [1, 2], dtype='u4') | g.integers(x.astype('i1'), 127, dtype='i1', endpoint=True) | g.choice(5)
g.choice(x, 3) | g.choice(x, axis=1) | g.choice(x[0]) | g.choice(['a', 'b'], 3) | g.choice(['a', 'b'])
g.choice(3, 4, False) | g.choice(2, 3, p=[0.5, 0.6]) | g.choice(3, 2, False, [1, 0, 0]) | g.choice(0, 1)
g.choice(4, 2, p=x[0]) | g.permutation(4) | g.permutation(x, 1) | g.permutation([1, 2]) | g.permuted(x)
g.permuted(x, axis=0, out=x) | g.shuffle(x) | g.shuffle([1, 'a']) | g.bytes(3) | g.multinomial([1, 2], [0.5, 0.5])
g.multinomial(1, [1, 1, 0]) | g.multinomial(5, [1.0], 2) | g.standard_gamma([1, 2], dtype='f4')
g.dirichlet([1, 1]) | g.multivariate_normal([0, 0], [[1, 2], [2, 1]], 1, 'raise') | r.rand() | r.rand(2, 3)
r.randn(2) | r.randn() | r.randint(5) | r.randint(1, 5, (2,)) | r.random(2) | r.random_sample() | r.ranf(2)
r.choice(4, 2, p=[0.25] * 4) | r.choice(x) | r.normal(size=2) | r.uniform(2, 1, 3) | r.permutation(x)
r.shuffle(x) | r.sample(2) | r.RandomState(1).poisson(2, 3) | r.binomial(3, 0.5, 2) | r.standard_normal(2)
r.Generator(r.PCG64(1)).random(2) | r.seed(-1) | r.random_integers(3, size=2)
"""


def description(call: str, module: Any) -> Any:
    try:
        value = eval(call, {"g": module.random.default_rng(0), "r": module.random, "x": module.zeros((2, 4))})
        repr(value)
    except Exception as error:
        return (
            ValueError
            if isinstance(error, ValueError)
            else TypeError
            if isinstance(error, TypeError)
            else error
        )
    if isinstance(value, float):
        return float
    if hasattr(value, "shape") and value.dtype.kind != "U":
        return isinstance(value, module.ndarray), value.shape, value.dtype
    return type(value)


@pytest.mark.parametrize("call", [call for line in CALLS.strip().splitlines() for call in line.split(" | ")])
@pytest.mark.runs_on("cpu")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_draw_has_numpys_shape_and_dtype_or_its_error(call: str) -> None:
    assert description(call, tnp) == description(call, np)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("module", [td.random, tnp.random])
def test_orders_and_samples_are_uniform_and_repeat_nothing(module: Any) -> None:
    rng = module.default_rng(2)
    rows = np.asarray(rng.permuted(np.tile(np.arange(3), (COUNT, 1)), axis=1))
    counts = np.unique(rows, axis=0, return_counts=True)[1]
    assert len(counts) == 6 and np.all(abs(counts - COUNT / 6) < 4 * np.sqrt(COUNT / 6))
    for population in (COUNT, 65 * COUNT, 2**62):
        sample = np.asarray(rng.choice(population, COUNT, replace=False))
        assert len(set(sample)) == COUNT
        assert distance(sample[:500] / population, np.linspace(0, 1, 10**5)) < 2.3
    weighted = np.bincount(np.asarray(rng.choice(4, COUNT, p=[0.7, 0, 0.3, 0])), minlength=4)
    assert abs(weighted[0] - 0.7 * COUNT) < 100 and weighted[1] == weighted[3] == 0
    assert sorted(rng.choice(4, 2, False, [0.99, 0, 0.01, 0]).tolist()) == [0, 2]
    rng.shuffle(x := td.arange(50))
    assert sorted(x.tolist()) == list(range(50)) != x.tolist()


@pytest.mark.runs_on("cpu", "gpu")
@pytest.mark.parametrize("module", [td.random, tnp.random])
def test_integers_reach_both_ends_of_64_bits(module: Any) -> None:
    rng = module.default_rng(3)
    assert set(rng.integers(2**64 - 3, 2**64, 99, "u8").tolist()) == {2**64 - 3, 2**64 - 2, 2**64 - 1}
    assert set(rng.integers(2**63 - 2, 2**63 - 1, 99, endpoint=True).tolist()) == {2**63 - 2, 2**63 - 1}
    whole = np.asarray(rng.integers(-(2**63), 2**63, COUNT)) / 2**63
    assert distance(whole, np.linspace(-1, 1, 10**5)) < 2.3


@pytest.mark.runs_on("cpu")
def test_a_state_repeats_its_draws() -> None:
    rng = tnp.random.default_rng([1, 2**70])
    copy = pickle.loads(pickle.dumps(rng))
    assert rng.random(3).tolist() == copy.random(3).tolist() != rng.random(3).tolist()
    assert tnp.random.default_rng(4).normal() == np.random.default_rng(4).normal()
    tnp.random.seed(5)
    state, first = tnp.random.get_state(), tnp.random.rand(3).tolist()
    tnp.random.set_state(state)
    assert tnp.random.rand(3).tolist() == first != tnp.random.rand(3).tolist()


@pytest.mark.runs_on("cpu", "gpu")
def test_each_run_of_a_recorded_step_draws_again() -> None:
    drawn = td.variable(td.zeros(4))

    def step() -> None:
        drawn[:3], drawn[3] = tnp.random.rand(3), tnp.random.rand()

    program, seen = td.record(step), set()
    for _ in range(3):
        program.run()
        seen |= set(drawn.tolist())
    assert len(seen) == 12
