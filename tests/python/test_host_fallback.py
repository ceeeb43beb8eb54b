"""What must leave the device: NumPy's result, one warning, and nothing stripped from an operand."""

import warnings
from typing import Any

import numpy as np
import pytest

import treadle as td
import treadle.numpy as tnp
from numpy_support import assert_alike, host_fallback
from support import assert_same, sample

pytestmark = pytest.mark.runs_on("cpu")
HOST = sample((3, 3), "f8")
MASKED = np.ma.masked_less(HOST, 0)


@pytest.mark.parametrize(
    "call",
    [
        "np.roots(x[0])",
        "np.linalg.qr(x, 'raw')",
        "x.astype('U4')",
        "np.vectorize(abs)(x)",
        "np.pad(x, 1, lambda *_: 0)",
    ],
)
def test_the_host_gives_numpys_result_and_warns_once(call: str) -> None:
    with host_fallback("warn"), warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert_alike(eval(call, {"np": tnp, "x": tnp.array(HOST)}), eval(call, {"np": np, "x": HOST}))
    assert [(one.category, one.filename) for one in caught] == [(td.errors.HostFallbackWarning, "<string>")]
    with host_fallback("error"), pytest.raises(td.errors.HostFallbackError, match="runs on the host"):
        eval(call, {"np": tnp, "x": tnp.array(HOST)})


def test_a_view_from_the_host_is_a_view_and_a_change_there_reaches_the_array() -> None:
    x = tnp.array(HOST)
    x.getfield("f8")[0] = 5
    x[1:].setfield(2, "f8")
    assert x[:, 0].tolist() == [5, 2, 2]


def test_a_host_view_of_a_plain_array_cannot_be_assigned_to_in_vain() -> None:
    with pytest.raises(ValueError, match="read-only"):
        np.rot90(td.asarray(HOST))[0] = 1


@pytest.mark.parametrize("convert", [td.asarray, tnp.array])
@pytest.mark.parametrize(
    "call", ["x + m", "m * x", "np.add(x, m)", "np.where(x > 0, m, m + x)", "np.average(x, 0, m)"]
)
def test_a_mask_is_kept(convert: Any, call: str) -> None:
    got, expected = (eval(call, {"np": np, "x": x, "m": MASKED}) for x in (convert(HOST), HOST))
    assert np.ma.is_masked(got) == np.ma.is_masked(expected)
    assert_same(np.ma.filled(np.asanyarray(got), 9), np.ma.filled(expected, 9))


@pytest.mark.parametrize(
    "call", ["td.asarray(m)", "td.add(x, m)", "td.stack([x, m])", "x.__setitem__(..., m)"]
)
def test_a_mask_that_cannot_be_kept_is_refused(call: str) -> None:
    with pytest.raises(td.errors.UnsupportedError, match="masked"):
        eval(call, {"td": td, "x": td.asarray(HOST), "m": MASKED})


@pytest.mark.parametrize("statement", ["1 / x", "x /= x", "tnp.log(x)", "(x + 1e308).sum()"])
def test_a_floating_point_trap_is_honoured(statement: str) -> None:
    with tnp.errstate(all="raise"), pytest.raises(FloatingPointError):
        exec(statement, {"tnp": tnp, "x": tnp.zeros(2)})
    with host_fallback("error"):
        exec(statement, {"tnp": tnp, "x": tnp.zeros(2)})


@pytest.mark.slow
@pytest.mark.parametrize("convert", [td.asarray, tnp.array])
@pytest.mark.parametrize(
    "call",
    [
        "signal.welch(x, nperseg=16)[1]",
        "signal.stft(x[0], nperseg=16)[2]",
        "signal.lfilter([1], [1, 0.5], x)",
        "einops.rearrange(x, 'a (b c) -> c a b', b=8)",
        "einops.reduce([x, x], 'n a (b c) -> c a', 'mean', b=8)",
        "einops.repeat(x, 'a b -> a (r b) c', r=2, c=3)",
        "xarray.DataArray(x).rolling(dim_1=3).mean()",
        "xarray.DataArray(x).rolling(dim_1=4, center=True, min_periods=1).max()",
        "xarray.DataArray(x).coarsen(dim_1=4).std()",
    ],
)
def test_another_library_takes_an_array(convert: Any, call: str) -> None:
    import einops
    import xarray
    from scipy import signal

    host, names = sample((4, 64), "f8"), {"einops": einops, "signal": signal, "xarray": xarray}
    assert_same(
        eval(call, names | {"x": convert(host)}), eval(call, names | {"x": host}), ulps=64, of_largest=True
    )


@pytest.mark.slow
def test_bfloat16_crosses_dlpack_both_ways() -> None:
    import torch

    theirs = torch.tensor([[1.5, -2], [3e30, 0]], dtype=torch.bfloat16).T
    ours = td.from_dlpack(theirs)
    assert (ours.dtype, ours.astype(td.float32).tolist()) == (td.bfloat16, theirs.tolist())
    assert torch.equal(torch.from_dlpack(ours), theirs)
