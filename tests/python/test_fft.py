"""The fft extension against NumPy's, which is computed in double precision."""

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
import scipy.fft

import treadle as td
from support import assert_same, check, counting, sample
from tuned import tuned

# Of the norm of the error over that of the result, in epsilons. Bluestein's three transforms reach about 3.
TOLERANCE = 4


def check_transform(name, x, **options):
    wide = x.astype(np.promote_types(x.dtype, np.float64))
    got = np.asarray(getattr(td.fft, name)(td.asarray(x), **options))
    expected = getattr(np.fft, name)(wide, **options)
    assert (got.shape, got.dtype) == (expected.shape, getattr(np.fft, name)(x, **options).dtype)
    assert np.linalg.norm(got - expected) <= TOLERANCE * np.finfo(got.dtype).eps * np.linalg.norm(expected)


@pytest.mark.parametrize("length", [1, 2, 12, 61, 67, 128, 1000, 1155, 4096])
def test_each_kind_of_length_matches_numpy(length):
    check_transform("fft", sample((3, length), "complex64"))


def test_double_precision_goes_there_and_back():
    check_transform("fft", sample((5, 60), "complex128"))
    check_transform("ifft", sample((5, 60), "complex128"), norm="forward")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("length", [2, 512, 1000, 2048, 3599, 10007, 100_000])
def test_large_jobs_match_numpy(length, dtype):
    check_transform("ifft", sample((1 + 40_000 // length, length), dtype), norm="forward")


@pytest.mark.parametrize("shape", [(2, 64, 5), (2, 30, 37)])
def test_a_middle_axis_is_transformed_in_place(shape):
    check_transform("ifft", sample(shape, "complex64"), axis=1)


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(("shape", "dtype"), [((3, 420, 29), "complex64"), ((3, 64, 199), "complex128")])
def test_a_large_job_has_a_kernel_for_its_length(shape, dtype):
    check_transform("ifft", sample(shape, dtype), axis=1)


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize(
    ("name", "dtype"), [("fft", "complex64"), ("rfft", "float32"), ("irfft", "complex64")]
)
def test_a_large_batch_takes_one_dispatch(name, dtype):
    x = sample((1201, 31), dtype)
    with counting() as growth:
        check_transform(name, x, n=60 if name == "irfft" else 30)
    assert growth["dispatches"] == 1


# Each prime, radices that do not divide the lanes, and every option of src/kernels/fft/stockham.wgsl.
SPECIALISED = [
    ("fft", (5, 2), -1),
    ("ifft", (5, 31), -1),
    ("fft", (7, 1001), -1),
    ("fft", (3, 1080), -1),
    ("ifft", (3, 4096), -1),
    ("fft", (3, 67), -1),
    ("fft", (2, 4096, 5), 1),
    ("ifft", (30_030,), 0),
    ("rfft", (5, 4), -1),
    ("rfft", (3, 90), -1),
    ("rfft", (3, 45), -1),
    ("rfft", (3, 4096), -1),
    ("rfft", (2, 40_000), -1),
    ("irfft", (2, 20_001), -1),
    ("ihfft", (40, 9), 0),
    ("irfft", (3, 181), -1),
    ("hfft", (33, 9), 0),
]


@pytest.mark.slow
@pytest.mark.runs_on("gpu", "baseline")
def test_a_gpus_kernels_transform_ragged_batches():
    with tuned("nvidia,small_elements=0"):
        for name, shape, axis in SPECIALISED:
            check_transform(
                name, sample(shape, "float32" if name in ("rfft", "ihfft") else "complex64"), axis=axis
            )
        check_transform("irfft", sample((23, 5), "complex64").T, n=45)
        check_transform("rfftn", sample((96, 20), "float64"))


@pytest.mark.slow
@pytest.mark.parametrize("length", [1000, 1009, 4096, 65536])
def test_errors_are_within_twice_pocketffts_in_single_precision(length):
    x = sample((1 + 40_000 // length, length), "complex64")
    exact = np.fft.fft(x.astype("complex128"))
    error = np.linalg.norm(np.asarray(td.fft.fft(td.asarray(x))) - exact)
    assert error <= 2 * np.linalg.norm(scipy.fft.fft(x) - exact)


def test_real_transforms_match_numpy():
    check_transform("rfftn", sample((6, 10)))
    check_transform("irfftn", sample((6, 6), "complex64"), s=(6, 11), axes=(0, 1))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("name", ["rfft", "ihfft", "irfft", "hfft"])
@pytest.mark.parametrize("length", [2 * 8209, 40_000])
def test_long_real_signals_match_numpy(name, length):
    dtype = "float32" if name in ("rfft", "ihfft") else "complex64"
    check_transform(name, sample((2, length, 3), dtype), n=length, axis=1)


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("length", [67, 79, 89, 107, 127])
def test_each_length_of_convolution_matches_numpy(length):
    check_transform("ifft", sample((2, length), "complex128"))


@pytest.mark.runs_on("cpu")
@hypothesis.settings(max_examples=300)
@hypothesis.given(st.data())
def test_every_transform_takes_numpys_options(data):
    name = data.draw(
        st.sampled_from(["fft", "ifft", "rfft", "irfft", "hfft", "ihfft", "fftn", "ifftn", "rfftn", "irfftn"])
    )
    dtypes = ["float32", "float64"] if name in ("rfft", "ihfft", "rfftn") else ["complex64", "complex128"]
    shape = data.draw(st.lists(st.sampled_from([2, 3, 4, 9, 67]), min_size=1, max_size=2))
    x = sample((2, *shape), data.draw(st.sampled_from(dtypes))).T
    axes = data.draw(st.permutations(range(-x.ndim, 0)))[: data.draw(st.integers(1, 3))]
    lengths = data.draw(st.none() | st.lists(st.integers(2, 12), min_size=len(axes), max_size=len(axes)))
    options = (
        {"s": lengths, "axes": axes} if name[-1] == "n" else {"n": lengths and lengths[0], "axis": axes[0]}
    )
    check_transform(name, x, norm=data.draw(st.sampled_from(["backward", "ortho", "forward"])), **options)


@pytest.mark.runs_on("cpu")
def test_other_dtypes_and_empty_batches_follow_numpy():
    check_transform("fft", sample(7, "int8"))
    check_transform("rfft", sample(7, "float16"))
    check(lambda xp, x: xp.fft.fft(x), np.zeros((0, 5), "float32"))
    check(lambda xp, x: xp.fft.fft(x, n=4), np.zeros((2, 0), "float32"))


@pytest.mark.parametrize("length", [1, 6, 7])
def test_frequencies_and_shifts_match_numpy(length):
    assert_same(td.fft.fftfreq(length, d=0.3), np.fft.fftfreq(length, 0.3), ulps=0)
    assert_same(td.fft.rfftfreq(length, d=0.3), np.fft.rfftfreq(length, 0.3), ulps=0)
    check(lambda xp, x: (xp.fft.fftshift(x), xp.fft.ifftshift(x, axes=-1)), sample((3, length)))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: td.fft.fft(td.ones(4), n=0), ValueError, "at least 1"),
        (lambda: td.fft.irfft(td.ones(1)), ValueError, "at least 1, not 0"),
        (lambda: td.fft.fft(td.ones(4), n=1 << 40), ValueError, "is more than"),
        (lambda: td.fft.fft(td.ones(4), axis=1), IndexError, "axis 1"),
        (lambda: td.fft.fft(td.ones(4), norm="unit"), ValueError, "norm must be"),
        (lambda: td.fft.rfft(td.ones(4) * 1j), TypeError, "takes real numbers"),
        (lambda: td.fft.fftn(td.ones((2, 2)), s=(2,), axes=(0, 1)), ValueError, "do not match"),
        (lambda: td.fft.fftfreq(4, dtype=td.int32), TypeError, "real floats"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, td.Error)
