"""Deferring work must never cost the user memory, time or a right answer."""

import numpy as np
import pytest

import treadle as td

MIB = 1 << 20


@pytest.fixture
def device():
    with td.Device() as device, td.using(device):
        yield device


def batch():
    return td.asarray(np.ones(MIB // 4, "f4"))


@pytest.mark.parametrize("in_place", [False, True])
def test_a_running_total_lets_its_batches_go(in_place):
    with td.Device(memory_budget=16 * MIB) as device, td.using(device):
        total = td.zeros((), dtype=td.float32)
        for _ in range(60):
            if in_place:
                total += batch().sum()
            else:
                total = total + batch().sum()
        assert float(total) == 60 * MIB // 4


def test_pending_work_is_bounded_without_a_budget(device):
    sums = [batch().sum() for _ in range(200)]
    assert device.stats()["bytes_peak"] < 80 * MIB
    assert [float(x) for x in sums[::50]] == [MIB // 4] * 4


def test_memory_pressure_evaluates_pending_work():
    with td.Device(memory_budget=16 * MIB) as device, td.using(device):
        sums = [batch().sum() for _ in range(3)]
        large = td.arange(14 * MIB // 4, dtype=td.float32) + 1
        td.eval(large)
        assert (float(large[-1]), float(sums[0])) == (14 * MIB // 4, MIB // 4)


def test_a_small_copy_lets_its_source_go(device):
    corner = td.asarray(np.ones((1024, 1024), "f4"))[0, :4].copy()
    td.synchronize()
    assert device.stats()["bytes_live"] < MIB // 4
    np.testing.assert_array_equal(np.asarray(corner), 1)


@pytest.mark.parametrize("shape", [(), (16,)])
def test_kept_steps_share_their_kernels(device, shape):
    steps, expected = [td.asarray(np.ones(shape, "f4"))], [np.ones(shape, "f4")]
    for _ in range(100):
        steps.append(steps[-1] * 0.99 + 1)
        expected.append(expected[-1] * np.float32(0.99) + 1)
    np.testing.assert_allclose(np.asarray(td.stack(steps)), np.stack(expected), rtol=1e-5)
    assert device.stats()["kernels_compiled"] <= 6
    before = device.stats()["dispatches"]
    td.eval(*steps[:-1])
    assert device.stats()["dispatches"] == before


def too_large():
    return td.sort(td.arange(1 << 24, dtype=td.float32))[:4]


@pytest.mark.parametrize("is_read_between", [False, True])
@pytest.mark.parametrize("value", [7, np.full(4, 7, "f4")], ids=["number", "upload"])
def test_an_overwrite_recovers_from_a_lack_of_memory(is_read_between, value):
    with td.Device(memory_budget=32 * MIB) as device, td.using(device):
        smallest, other = td.variable(td.zeros(4, dtype=td.float32)), td.variable(td.zeros(2))
        smallest[...] = too_large()
        reader = smallest + 1 if is_read_between else None
        with pytest.raises(MemoryError):
            device.flush()
        other += 1
        device.flush()
        with pytest.raises(MemoryError):
            np.asarray(smallest)
        smallest[...] = value
        device.flush()
        np.testing.assert_array_equal(np.asarray(smallest), 7)
        np.testing.assert_array_equal(np.asarray(other), 1)
        if reader is not None:
            with pytest.raises(MemoryError):
                np.asarray(reader)


def swap_elements(a):
    a[3, 1], a[-2, 5] = a[-2, 5], a[3, 1]


def swap_through_a_name(a):
    kept = a[3, 1]
    a[3, 1] = a[-2, 5]
    a[-2, 5] = kept
    return kept


def keep_an_element(a):
    kept = a[3, 1] * 2
    a[3, 1] = 0
    return kept


def swap_columns(a):
    a[:, 0], a[:, 7] = a[:, 7].copy(), a[:, 0].copy()


def swap_by_index(a):
    a[[2, -3]] = a[[-3, 2]]


def shift_a_little(a):
    a[0, 1:9] = a[0, :8]


@pytest.mark.parametrize(
    "change",
    [swap_elements, swap_through_a_name, keep_an_element, swap_columns, swap_by_index, shift_a_little],
)
def test_a_small_change_copies_little(device, change):
    expected = np.arange(MIB, dtype="f4").reshape(1024, 1024)
    a = td.variable(td.arange(MIB, dtype=td.float32).reshape(1024, 1024))
    td.synchronize()
    kept, expected_kept = change(a), change(expected)
    td.synchronize()
    assert device.stats()["bytes_peak"] < 5 * MIB
    np.testing.assert_array_equal(np.asarray(a), expected)
    assert kept is None or float(kept) == expected_kept


def test_a_scan_too_large_to_store_is_refused_at_once():
    with pytest.raises(td.errors.LimitError, match="2\\^40"):
        td.cumulative_sum(td.zeros(1 << 45, dtype=td.float32))


@pytest.mark.parametrize("together", [False, True])
def test_only_reads_that_depend_on_a_fault_fail(device, together):
    source = td.arange(10)
    indices = [10 + i if i % 7 == 0 else i % 10 for i in range(300)]
    picked = [td.take(source, td.asarray([i])) for i in indices]
    for group in [picked] if together else [[x] for x in picked]:
        td.eval(*group)
    for index, x in zip(indices, picked, strict=True):
        if index < 10:
            assert int(x[0]) == index
        else:
            with pytest.raises(IndexError, match=f"index {index} "):
                np.asarray(x)


@pytest.mark.runs_on("cpu")
def test_faults_are_found_past_the_last_slot(device):
    source, good = td.arange(10), td.asarray([3])
    picked = [td.take(source, good) for _ in range(4500)]
    td.eval(*picked)
    with pytest.raises(IndexError):
        np.asarray(td.take(source, td.asarray([10])))
    assert int(picked[0][0]) == 3
