"""Weights on disk: safetensors with a JSON header, written atomically."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from voxelbridge.core.files import write_atomically
from voxelbridge.core.formats import NewerFormatError, check_format_version

FORMAT_VERSION = 1
Tensors = dict[str, torch.Tensor]


class CheckpointError(ValueError):
    """A file is not the checkpoint that was expected."""


def compute_fingerprint(*parts: Any) -> str:
    """Compute a SHA-256 of arrays, tensors and JSON values."""

    def describe_array(array: np.ndarray | torch.Tensor) -> list[Any]:
        values = array.detach().cpu().numpy() if isinstance(array, torch.Tensor) else array
        digest = hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()
        return [str(values.dtype), values.shape, digest]

    return hashlib.sha256(
        json.dumps(parts, default=describe_array, sort_keys=True).encode()
    ).hexdigest()


def write_checkpoint(
    path: str | Path, kind: str, tensors: Mapping[str, torch.Tensor], **header: Any
) -> None:
    """Save tensors with a header of JSON values. A crash leaves the previous file whole."""
    cpu_tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {
        "format": FORMAT_VERSION,
        "kind": kind,
        "checksum": _compute_checksum(cpu_tensors),
        **header,
    }
    write_atomically(
        Path(path), safetensors.torch.save(cpu_tensors, {"voxelbridge": json.dumps(header)})
    )


def read_checkpoint(path: str | Path, kind: str) -> tuple[Tensors, dict[str, Any]]:
    """Read the tensors and header that `write_checkpoint` stored. No pickle is ever loaded."""
    with translate_checkpoint_errors(path):
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["voxelbridge"])
            # Copied off the memory map, which would stop Windows from replacing the file.
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
        check_format_version(header["format"], FORMAT_VERSION, path)
        if header["kind"] != kind:
            raise CheckpointError(f"{path} holds a {header['kind']}, not a {kind}.")
    if "checksum" in header and header["checksum"] != _compute_checksum(tensors):
        raise CheckpointError(f"{path} is damaged: its weights have changed since they were saved.")
    return tensors, header


@contextmanager
def translate_checkpoint_errors(path: str | Path) -> Iterator[None]:
    """Raise `CheckpointError` for any failure to parse the checkpoint at `path`."""
    try:
        yield
    except NewerFormatError as error:
        raise CheckpointError(str(error)) from None
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise CheckpointError(
            f"{path} is damaged or is not a voxelbridge checkpoint. Move it away to start afresh."
        ) from error


def _compute_checksum(tensors: Tensors) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum


def quantize_int8(tensors: Tensors, names: Iterable[str]) -> Tensors:
    """Quantize the matrices in `names` to int8, with a scale for each row."""
    scales = {name: tensors[name].abs().amax(1, keepdim=True) / 127 + 1e-30 for name in names}
    quantized = {name: (tensors[name] / scales[name]).round().to(torch.int8) for name in scales}
    return tensors | quantized | add_prefix("scale", scales)


def dequantize_int8(tensors: Tensors) -> Tensors:
    """Invert `quantize_int8`, up to its rounding."""
    scales = select_prefix("scale", tensors)
    return tensors | {name: tensors[name] * scale for name, scale in scales.items()}


def add_prefix(prefix: str, tensors: Mapping[str, torch.Tensor]) -> Tensors:
    """Prefix each key, so that several groups of tensors can share a file."""
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def select_prefix(prefix: str, tensors: Mapping[str, torch.Tensor]) -> Tensors:
    """Select the tensors whose keys have `prefix`, and remove it."""
    key_prefix = f"{prefix}/"
    return {
        key.removeprefix(key_prefix): tensors[key] for key in tensors if key.startswith(key_prefix)
    }
