"""Devices, threads, recorded programs and custom kernels, from Python."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import treadle as td
from support import assert_same, counting, sample

on_webgpu = pytest.mark.runs_on("gpu", "baseline")


def test_the_environment_chooses_the_device(configuration: str) -> None:
    info = td.default_device().info()
    assert info["backend"] == ("cpu" if configuration == "cpu" else "webgpu")
    if configuration == "baseline":
        assert (info["features"], info["limits"]["binding_bytes"]) == (set(), 128 << 20)


@on_webgpu
def test_an_adapter_that_is_not_there_is_a_typed_error() -> None:
    with pytest.raises(td.errors.NoAdapterError, match="no such adapter"):
        td.Device("webgpu", adapter="no such adapter")


def test_arrays_move_between_devices_and_outlive_a_closed_one() -> None:
    with td.Device("cpu") as other:
        with td.using(other):
            x = td.arange(3)
        moved = x.to_device(td.default_device())
    assert (x.device, moved.device, moved.tolist()) == (other, td.default_device(), [0, 1, 2])
    with pytest.raises(td.errors.StateError, match="closed"):
        x + 1


def test_a_budget_refuses_what_does_not_fit() -> None:
    with td.Device(memory_budget=8 << 20) as device, pytest.raises(MemoryError):
        np.asarray(td.arange(1 << 22, device=device) + 1)


def test_threads_share_a_device_and_an_array() -> None:
    total = td.zeros(2, dtype=td.int32)

    def work(seed: int) -> None:
        for step in range(20):
            values = sample(64, "int32", seed * 100 + step)
            assert_same(td.asarray(values) * 2, values * 2)
            total.__iadd__(1)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert total.tolist() == [80, 80]


@pytest.mark.runs_on("gpu")
def test_other_threads_run_during_a_read() -> None:
    """With switching off, the other thread can run only if this one lets go of the GIL."""
    x = td.asarray(sample((512, 512)))
    pending, go, ran = x @ x, threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: (go.wait(), ran.set()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        thread.start()
        go.set()
        assert not ran.is_set()
        np.asarray(pending)
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def exit_with_zero_if_refused() -> None:
    with pytest.raises(td.errors.StateError, match="spawn"):
        td.ones(1)


@pytest.mark.runs_on("gpu")
def test_a_forked_child_gets_an_error_and_not_a_hang() -> None:
    child = multiprocessing.get_context("fork").Process(target=exit_with_zero_if_refused)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_program_replays_without_compiling() -> None:
    position, step = td.variable(np.zeros((2, 3), "float32")), td.variable(0, dtype=td.float32)

    def advance() -> None:
        doubled = td.ones(2, dtype=td.float32) * step
        doubled[1:] *= 2
        position[:, 1] += doubled

    program = td.record(advance)
    assert not td.any(position)
    with counting() as grown:
        for size in (1, 2, 4):
            td.write(step, size)
            program.run()
    assert grown["kernels_compiled"] == 0
    assert position.tolist() == [[0, 7, 0], [0, 14, 0]]


def test_each_run_of_a_program_draws_new_random_numbers() -> None:
    recorded, plain = td.random.default_rng(5), td.random.default_rng(5)
    drawn = td.variable(td.zeros(4, dtype=td.uint32))
    program = td.record(lambda: drawn.__setitem__(..., recorded.bits(4)))
    for _ in range(2):
        program.run()
        assert_same(drawn, plain.bits(4))


@pytest.mark.runs_on("cpu")
def test_a_step_cannot_read_back_or_change_a_plain_array() -> None:
    plain = td.ones(2)
    for step in (plain.tolist, lambda: plain.__iadd__(1), lambda: plain[1:].__iadd__(1)):
        with pytest.raises(td.errors.StateError):
            td.record(step)
    with pytest.raises(ZeroDivisionError):
        td.record(lambda: 1 / 0)
    assert (plain + 1).tolist() == [2, 2]


@on_webgpu
def test_an_expression_fuses_with_its_neighbours() -> None:
    values = sample(10)
    x = td.asarray(values)
    with counting() as grown:
        td.eval(result := td.expression("max(x0, x1)", x * 2, 0.5) + 1)
    assert grown["dispatches"] == 1
    assert_same(result, np.maximum(values * 2, 0.5) + 1)


@on_webgpu
def test_a_custom_kernel_gives_all_its_outputs() -> None:
    kernel = """
        fn element(index: u32) {
            store_doubled(index, 2 * load_x(index));
            atomic_add_histogram(u32(load_x(index)), 1u);
        }"""
    outputs = {"doubled": td.Output(5, td.int32), "histogram": td.Output(3, td.uint32, atomic=True)}
    doubled, histogram = td.custom(kernel, {"x": td.arange(5, dtype=td.int32) % 3}, outputs)
    assert (doubled.tolist(), histogram.tolist()) == ([0, 2, 4, 0, 2], [2, 2, 1])


@pytest.mark.runs_on("gpu")
def test_a_mistake_in_wgsl_names_its_line() -> None:
    (result,) = td.custom("fn element(index: u32) {\n    store_y(index, nope);\n}", {}, {"y": td.Output(1)})
    with pytest.raises(td.errors.CompileError, match="nope") as raised:
        np.asarray(result)
    assert raised.value.line == 2


@pytest.mark.runs_on("gpu")
def test_the_debugging_calls_show_the_work() -> None:
    x = td.asarray(sample(8)) + 1
    assert "digraph" in td.debug.dot(x)
    assert "@compute" in td.debug.wgsl(x)
    assert "float32" in td.debug.describe(x)
    with td.debug.profile() as profile:
        td.eval(x)
    assert "traceEvents" in profile.trace
