"""Device choice, mixed precision and seeds."""

import functools
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

logger = logging.getLogger(__name__)
PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


@functools.cache
def diagnose_cuda() -> str | None:
    """Return None if CUDA works, "" if there is no NVIDIA GPU, or else why the GPU is unusable."""
    # PyTorch reports an old driver only as a warning, and an unsupported card only at a launch.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                matrix = torch.ones(2, 2, device="cuda")
                (matrix @ matrix).sum().item()
                return None
            causes = [str(warning.message) for warning in caught]
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            causes = [str(error)]
    return " ".join(causes).strip().partition("\n")[0].partition(" (Triggered internally")[0]


@functools.cache
def _choose_default_device() -> torch.device:
    if problem := diagnose_cuda():
        logger.warning("Running on the CPU, because PyTorch cannot use this GPU: %s", problem)
    return torch.device("cuda" if problem is None else "cpu")


def choose_device(name: str = "auto") -> torch.device:
    """Resolve `name`. "auto" is CUDA if it works, else the CPU: MPS has given wrong results."""
    if name == "auto":
        return _choose_default_device()
    checks: dict[str, Callable[[], bool]] = {
        "cuda": lambda: diagnose_cuda() is None,
        "cpu": lambda: True,
        "mps": torch.backends.mps.is_available,
    }
    if name in checks and checks[name]():
        return torch.device(name)
    usable = ["auto", *(kind for kind, is_usable in checks.items() if is_usable())]
    cause = f" {diagnose_cuda()}".rstrip() if name == "cuda" else ""
    raise ValueError(f"Device {name!r} is not available here. Choose from: {usable}.{cause}")


def choose_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    """Resolve `name` to the autocast dtype. Weights and predictions are always float32."""
    if name in PRECISIONS:
        return PRECISIONS[name]
    if name != "auto":
        raise ValueError(f"Unknown precision {name!r}. Choose from: {['auto', *PRECISIONS]}.")
    if device.type != "cuda":
        return torch.float32
    # A T4 only emulates bfloat16, slowly, and by default PyTorch counts that as support.
    is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if is_native else torch.float16


@contextmanager
def use_seed(*keys: int) -> Iterator[None]:
    """Make PyTorch's random numbers a function of `keys`, then restore the caller's stream."""
    # The device count includes cards that cannot be initialised, so it is read only if one was.
    cuda_devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(cuda_devices, device_type="cuda"):
        seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
        # torch.manual_seed would also queue a seed for an uninitialised CUDA, and never undo it.
        torch.default_generator.manual_seed(seed)
        if cuda_devices:
            torch.cuda.manual_seed_all(seed)
        torch.mps.manual_seed(seed)  # which does nothing without MPS
        yield
