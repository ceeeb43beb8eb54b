"""The array object among Python's and NumPy's conventions."""

import copy
import gc
import itertools
import pickle
from typing import Any

import numpy as np
import pytest

import treadle as td
from support import DTYPES, assert_same, counting, sample
from treadle import _c

on_cpu = pytest.mark.runs_on("cpu")


@on_cpu
def test_every_declared_function_binds() -> None:
    assert len(_c.headers.functions) > 200
    for name in _c.headers.functions:
        assert callable(getattr(_c.c, name))


@on_cpu
def test_every_status_has_an_exception() -> None:
    assert set(td.errors.BY_STATUS) == {name for name in _c.headers.constants if name.startswith("TD_ERROR_")}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_survives_the_trip(dtype: td.DType) -> None:
    values = sample((3, 5), dtype)
    x = td.asarray(values)
    assert (x.shape, x.dtype, x.nbytes, len(x)) == ((3, 5), dtype, values.nbytes, 3)
    assert np.asarray(x).tobytes() == values.tobytes()
    assert np.asarray(pickle.loads(pickle.dumps(x))).tobytes() == values.tobytes()


@on_cpu
@pytest.mark.parametrize(
    "host",
    [True, 3, 2**63, 2.5, 1j, [], [[1, 2.5]], range(3), np.float16(2), bytearray(b"ab"),
     sample((4, 6))[::-1, 1::2], sample((2, 3, 4)).T, sample(3, ">i2"), np.broadcast_to(1, (2, 3))],
    ids=lambda host: type(host).__name__,
)  # fmt: skip
def test_asarray_takes_what_numpy_takes(host: Any) -> None:
    expected = np.asarray(host)
    assert_same(td.asarray(host), expected.astype(expected.dtype.newbyteorder("=")), ulps=0)


@on_cpu
def test_a_list_of_arrays_is_stacked_on_the_device() -> None:
    x = td.asarray([1.0, 2.0])
    with counting() as grown:
        stacked = td.asarray([[x, x + 1]])
    assert grown["bytes_downloaded"] == 0
    assert_same(stacked, [[[1.0, 2.0], [2.0, 3.0]]])


@on_cpu
@pytest.mark.parametrize("other", [True, 2, 2.0, 2j, np.float64(2), np.int16(2), np.ones(1), [2]], ids=repr)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "float32", "complex64"])
def test_only_python_numbers_are_weak(dtype: str, other: Any) -> None:
    host = np.ones(2, dtype)
    assert_same(td.asarray(host) * other, host * other)
    assert_same(other * td.asarray(host), other * host)
    if not isinstance(other, list):
        assert td.result_type(host.dtype, other) == np.result_type(host.dtype, other)


@on_cpu
def test_promotion_of_three_dtypes_is_numpys() -> None:
    for dtypes in itertools.product([dtype for dtype in DTYPES if dtype != td.bfloat16], repeat=3):
        assert td.result_type(*dtypes) == np.result_type(*dtypes), dtypes


@on_cpu
def test_huge_python_integers_act_as_in_numpy() -> None:
    assert_same(td.ones(1, dtype=td.float32) * 2**70, np.ones(1, "float32") * 2**70)
    assert_same(td.ones(1, dtype=td.uint8) < -1, [False])
    assert_same(td.ones(1, dtype=td.int8) < 2**70, [True])
    assert_same(td.arange(2**64 - 3, 2**64 - 1, dtype=td.uint64), np.array([2**64 - 3, 2**64 - 2], "uint64"))


MISTAKES = {
    "x @ x": ValueError, "x + x.T": ValueError, "td.reshape(x, (4, -1))": ValueError, "x & x": TypeError,
    "td.sum(x, axis=2)": np.exceptions.AxisError, "td.flip(x, axis=2**40)": np.exceptions.AxisError,
    "td.concat([x], axis=2**32)": np.exceptions.AxisError, "td.sum(x, axis='a')": TypeError,
    "td.sum(x, axis=(0, 0))": ValueError, "x[2]": IndexError, "x[::0]": ValueError, "x[1.5:]": TypeError,
    "td.astype(x, 'int8') + 200": OverflowError, "td.astype(x, 'int8') + 2**64": OverflowError,
    "td.asarray([300], dtype='uint8')": OverflowError, "td.asarray([[1], [2, 3]])": ValueError,
    "td.asarray('text')": TypeError, "td.astype(x, 'float128')": TypeError, "td.astype(x, 'nope')": TypeError,
    "td.zeros(-1)": ValueError, "td.zeros(None)": TypeError, "td.zeros(2**70)": ValueError,
    "td.zeros((1,) * 21)": ValueError, "td.zeros((2**40, 2**40))": ValueError, "td.max(x[:0])": ValueError,
    "bool(x)": ValueError, "float(x)": TypeError, "int(x[0, 0] * td.nan)": ValueError, "len(x[0, 0])": TypeError,
    "td.concat([])": ValueError, "td.exp(None)": TypeError, "td.exp({})": TypeError, "td.eval([x])": TypeError,
    "td.asarray(x, device='gpu')": ValueError, "td.Device('cuda')": ValueError, "td.finfo('int8')": ValueError,
    "td.Device(limits={'size': 1})": ValueError, "x + td.ones(3, device=td.Device('cpu'))": ValueError,
    "td.arange(0, 1, 0)": ValueError, "td.from_dlpack([1])": AttributeError, "td.Array()": TypeError,
    "x.sum(whence=True)": TypeError, "np.asarray(x, copy=False)": ValueError,
}  # fmt: skip


@on_cpu
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_a_treadle_error_that_is_numpys_too(mistake: str) -> None:
    with pytest.raises(td.Error) as raised:
        eval(mistake, {"td": td, "np": np, "x": td.ones((2, 3))})
    assert isinstance(raised.value, MISTAKES[mistake])
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@on_cpu
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (3,), (2, 30), (2000,), (50, 7, 40)], ids=str)
@pytest.mark.parametrize("dtype", ["float32", "int8", "complex64"])
def test_printing_is_numpys_and_reads_only_what_it_shows(shape: tuple[int, ...], dtype: str) -> None:
    values = sample(shape, dtype)
    x = td.asarray(values)
    with counting() as grown:
        assert str(x) == str(values)
    assert grown["bytes_downloaded"] <= 7**3 * values.itemsize
    assert repr(x) == repr(values).replace("array", "Array")


@on_cpu
def test_an_array_of_one_element_converts_to_numbers() -> None:
    x = td.asarray(2)
    assert (int(x), float(x), complex(x), bool(x), "abc"[x], f"{x:03}") == (2, 2.0, 2, True, "c", "002")
    assert [row.tolist() for row in td.asarray([[1, 2], [3, 4]])] == [[1, 2], [3, 4]]
    assert 2 in td.arange(3)


def test_dlpack_goes_both_ways_through_the_host() -> None:
    values = sample((3, 4))
    assert_same(np.from_dlpack(td.from_dlpack(values.T) + 0), values.T, ulps=0)
    with pytest.raises(BufferError):
        np.from_dlpack(td.asarray(values), copy=False)


def test_a_quantized_array_acts_as_float32_and_pickles_as_blocks() -> None:
    packed = td.quantize(td.asarray(sample((4, 64))), "q8_0")
    again = pickle.loads(pickle.dumps(packed))
    assert (again.dtype, again.quantization, again.nbytes) == (td.float32, "q8_0", 4 * 2 * 34)
    assert_same(again, packed, ulps=0)
    assert_same(pickle.loads(pickle.dumps(packed[:, 3:9])), np.asarray(packed)[:, 3:9], ulps=0)


@on_cpu
def test_a_deep_copy_is_independent() -> None:
    x = td.arange(3)
    other = copy.deepcopy([x])[0]
    other[0] = 9
    assert (x.tolist(), other.tolist()) == ([0, 1, 2], [9, 1, 2])


def test_collected_arrays_free_their_memory() -> None:
    gc.collect()
    with counting() as grown:
        for _ in range(3):
            x = td.asarray(sample(2**18))
            x[1:][::2] = td.nn.softmax(x[1::2])
            float(x[0])
        del x
    assert grown["bytes_live"] < 2**18
