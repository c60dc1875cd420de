"""TextEncoder: input checks, the embedding cache and the oneDNN fast path."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

from voxelbridge import literature
from voxelbridge.literature.models.encoder import TextEncoder


@contextmanager
def drop_privileges():
    """Run as the user nobody if root, because root ignores file permissions."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def test_embed_cached_embeds_each_text_once(tmp_path):
    toy = TextEncoder("toy")
    toy.transformer.save_pretrained(tmp_path)
    toy.tokenizer.save_pretrained(tmp_path)
    encoder, embedded = TextEncoder(str(tmp_path)), []
    encoder.register_forward_pre_hook(lambda _, arguments: embedded.append(arguments[0]))
    encoder.embed_cached(["pain", "faces", "pain"])
    embeddings = encoder.embed_cached(["music", "pain"])
    assert embedded == [["pain", "faces"], ["music"]]
    np.testing.assert_allclose(embeddings, toy.embed(["music", "pain"]), atol=1e-5)
    assert not np.allclose(TextEncoder("toy", "pooler").embed_cached(["pain"]), embeddings[1])


@pytest.mark.parametrize(
    ("texts", "message"), [(["pain", " "], "Text 1 is empty"), (["pain " * 600], "at most 512")]
)
def test_embed_invalid_text(texts, message):
    with pytest.raises(ValueError, match=message):
        TextEncoder("toy").embed(texts)


def test_encoder_from_directory_matches_stock_layers(tmp_path):
    toy, texts = literature.TextEncoder("toy"), ["pain", "reading words and faces"]
    for part in toy.tokenizer, toy.transformer:
        part.save_pretrained(tmp_path)
    optimised = literature.TextEncoder(str(tmp_path))
    np.testing.assert_allclose(optimised.embed(texts), toy.embed(texts), atol=1e-5)
    for encoder in optimised, toy:
        encoder(texts)[:, 0].sum().backward()
    torch.testing.assert_close(*([w.grad for w in each.parameters()] for each in (optimised, toy)))


def test_embed_cached_resumes_after_interruption():
    encoder, texts, sizes = literature.TextEncoder("toy"), [f"pain {n}" for n in range(200)], []

    def stop_once(_, arguments):
        sizes.append(len(arguments[0]))
        if len(sizes) == 3:
            raise KeyboardInterrupt

    encoder.register_forward_pre_hook(stop_once)
    with pytest.raises(KeyboardInterrupt):
        encoder.embed_cached(texts)
    assert len(encoder.embed_cached(texts)) == 200
    assert sum(sizes[3:]) == 200 - sum(sizes[:2])


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX permissions")
def test_embed_cached_read_only_cache(monkeypatch):
    encoder = TextEncoder("toy")
    expected = encoder.embed(["pain", "faces"])
    with tempfile.TemporaryDirectory() as cache:  # other users cannot enter pytest's directories
        monkeypatch.setenv("VOXELBRIDGE_CACHE", cache)
        encoder.embed_cached(["pain"])
        for path in Path(cache), *Path(cache).rglob("*"):
            path.chmod(0o555)
        with drop_privileges():
            np.testing.assert_allclose(encoder.embed_cached(["pain", "faces"]), expected, atol=1e-5)
