"""Shares a device with wgpu-py, which only a build by pip can. test_packaging.py runs this against one."""

import gc

import numpy as np
import pytest
import wgpu

import treadle as td

Usage = wgpu.BufferUsage
VERTICES = np.arange(24, dtype="float32").reshape(4, 6)


@pytest.fixture(scope="module")
def gpu() -> wgpu.GPUDevice:
    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    td.set_default_device(td.Device(wgpu_device=device))
    return device


def contents(gpu: wgpu.GPUDevice, buffer: wgpu.GPUBuffer) -> np.ndarray:
    return np.frombuffer(gpu.queue.read_buffer(buffer), "float32")


def test_a_program_moves_positions_within_the_applications_buffer(gpu: wgpu.GPUDevice) -> None:
    buffer = gpu.create_buffer_with_data(data=VERTICES, usage=Usage.VERTEX | Usage.STORAGE | Usage.COPY_SRC)
    positions = td.interop.from_buffer(buffer, td.float32, (4, 3), offset=4, strides=(6, 1))
    program = td.record(lambda: positions.__iadd__(100))
    before = td.stats()
    encoder = gpu.create_command_encoder()
    program.encode(encoder)
    program.encode(encoder)
    gpu.queue.submit([encoder.finish()])

    expected = VERTICES.copy()
    expected[:, 1:4] += 200
    np.testing.assert_array_equal(contents(gpu, buffer), expected.ravel())
    assert td.stats()["bytes_downloaded"] == before["bytes_downloaded"]


def test_a_compiled_step_trains_inside_the_applications_encoder(gpu: wgpu.GPUDevice) -> None:
    weight, target = td.variable(td.zeros(2, dtype=td.float32)), td.variable(np.float32([4, 8]))
    optimizer = td.optim.SGD([weight], lr=0.25)

    @td.jit
    def step(target):
        value, gradients = td.value_and_grad(lambda p: ((p[0] - target) ** 2).sum())([weight])
        optimizer.step(gradients)
        return {"loss": value}

    results = []
    for argument in (target, target, target, target * 0):
        encoder = gpu.create_command_encoder()
        results.append(step.encode(encoder, argument))
        gpu.queue.submit([encoder.finish()])
    assert [float(result["loss"]) for result in results] == [80, 20, 5, 3.5**2 + 7**2]
    np.testing.assert_array_equal(weight, [1.75, 3.5])


def test_an_exported_buffer_outlives_its_array(gpu: wgpu.GPUDevice) -> None:
    view = td.interop.export(td.asarray(VERTICES) * 2, Usage.VERTEX)
    gc.collect()
    assert float(td.sum(td.asarray(VERTICES) * 3)) == 828
    assert view.buffer.usage & Usage.VERTEX
    np.testing.assert_array_equal(contents(gpu, view.buffer)[view.offset // 4 :][:24], VERTICES.ravel() * 2)


def test_copies_reach_buffers_and_textures(gpu: wgpu.GPUDevice) -> None:
    buffer = gpu.create_buffer(size=VERTICES.nbytes, usage=Usage.COPY_SRC | Usage.COPY_DST)
    td.interop.to_buffer(td.asarray(VERTICES).T, buffer)
    np.testing.assert_array_equal(contents(gpu, buffer), VERTICES.T.ravel())

    texture = gpu.create_texture(size=(6, 4, 1), format="r32float", usage="COPY_SRC|COPY_DST")
    td.interop.to_texture(td.asarray(VERTICES), texture)
    np.testing.assert_array_equal(td.interop.from_texture(texture), VERTICES)


def test_a_program_shades_a_depth_pass_and_survives_a_skipped_frame(gpu: wgpu.GPUDevice) -> None:
    depth = gpu.create_texture(
        size=(6, 4, 1), format="depth24plus", usage="RENDER_ATTACHMENT|TEXTURE_BINDING"
    )
    first, second = (
        gpu.create_texture(size=(6, 4, 2), format="rg16float", usage="COPY_SRC|COPY_DST") for _ in "12"
    )
    tint = td.variable(td.zeros((2, 1, 1, 2), dtype=td.float32))
    program = td.record(
        lambda: td.interop.to_texture(td.interop.from_texture(depth)[..., None] * tint, first, layer=None)
    )
    program.replace_texture(first, second)
    for frame in range(3):
        encoder = gpu.create_command_encoder()
        cleared = {
            "view": depth.create_view(),
            "depth_clear_value": 0.5,
            "depth_load_op": "clear",
            "depth_store_op": "store",
        }
        encoder.begin_render_pass(color_attachments=[], depth_stencil_attachment=cleared).end()
        if frame == 1:
            td.write(tint, [[[[1, 2]]], [[[3, 4]]]])
        program.encode(encoder)
        if frame == 1:
            td.interop.discard_encoder(encoder)
        else:
            gpu.queue.submit([encoder.finish()])
    expected = np.broadcast_to(np.reshape([0.5, 1, 1.5, 2], (2, 1, 1, 2)), (2, 4, 6, 2))
    np.testing.assert_array_equal(td.interop.from_texture(second, layer=None), expected)


def test_a_buffer_that_would_crash_the_driver_is_refused(gpu: wgpu.GPUDevice) -> None:
    other = wgpu.gpu.request_adapter_sync().request_device_sync()
    for buffer in (
        other.create_buffer(size=16, usage=Usage.STORAGE),
        gpu.create_buffer(size=16, usage=Usage.STORAGE, mapped_at_creation=True),
        gpu.create_buffer(size=16, usage=Usage.VERTEX),
        gpu.create_buffer(size=8, usage=Usage.STORAGE),
    ):
        with pytest.raises(td.Error):
            td.interop.from_buffer(buffer, td.float32, 4)
