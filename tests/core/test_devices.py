"""Device selection when PyTorch reports a GPU that it cannot use. The faults are simulated."""

import warnings

import pytest
import torch

from voxelbridge import vision
from voxelbridge.core import devices

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)."
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(autouse=True)
def clear_cached_diagnosis():
    def clear_caches():
        devices.diagnose_cuda.cache_clear()
        devices._choose_default_device.cache_clear()

    clear_caches()
    yield
    clear_caches()


@pytest.fixture(params=[OLD_DRIVER, NO_KERNEL])
def cuda_fault(request, monkeypatch):
    def raise_fault(*_):
        raise RuntimeError(request.param)

    def is_available():
        if request.param == OLD_DRIVER:
            warnings.warn(f"CUDA initialization: {OLD_DRIVER}", stacklevel=1)
        return request.param != OLD_DRIVER

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "_lazy_init", raise_fault)
    return request.param


def test_choose_device_auto_falls_back_and_reports_once(cuda_fault, caplog):
    assert devices.choose_device().type == devices.choose_device().type == "cpu"
    [message] = caplog.messages
    assert "Running on the CPU" in message
    assert cuda_fault in message


def test_choose_device_cuda_names_the_fault(cuda_fault):
    with pytest.raises(ValueError, match="'cuda' is not available") as error:
        devices.choose_device("cuda")
    assert cuda_fault in str(error.value)


def test_choose_device_without_gpu_is_silent(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.choose_device().type == "cpu"
    assert not caplog.messages


def test_use_seed_ignores_an_unusable_gpu(cuda_fault):
    state = torch.get_rng_state()
    samples = []
    for _ in range(2):
        with devices.use_seed(3):
            samples.append(torch.rand(4))
    assert samples[0].equal(samples[1])
    assert torch.get_rng_state().equal(state)


@pytest.mark.gpu
def test_use_seed_reproduces_and_restores_the_cuda_stream():
    device = devices.choose_device()
    state, samples = torch.cuda.get_rng_state(), []
    for _ in range(2):
        with devices.use_seed(3):
            samples.append(torch.rand(4, device=device))
    assert device.type == "cuda"
    assert samples[0].equal(samples[1])
    assert torch.cuda.get_rng_state().equal(state)


@pytest.mark.gpu
def test_dual_vaegan_resumes_on_cuda(tmp_path):
    recording = vision.load_recording("simulated", area="V1")
    decoder = vision.DualVAEGAN("smoke", device="cuda", checkpoint_dir=tmp_path)
    expected = decoder.fit(recording.fmri, recording.images).predict(recording.fmri)
    next(tmp_path.glob("stage-iii-*")).unlink()
    actual = decoder.fit(recording.fmri, recording.images).predict(recording.fmri)
    assert len(list(tmp_path.iterdir())) == 3
    assert vision.pcc(actual, expected).mean() > 0.99


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float16)])
def test_choose_precision_emulated_bfloat16(monkeypatch, native, expected):
    def is_supported(including_emulation=True):
        return native or including_emulation

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", is_supported)
    assert devices.choose_precision(torch.device("cuda")) == expected
