"""Model loading, against a loopback server that answers as the Hugging Face Hub does."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import huggingface_hub
import numpy as np
import pytest

from voxelbridge import literature
from voxelbridge.core import pretrained
from voxelbridge.literature.llm import CHAT_MODELS
from voxelbridge.literature.models.encoder import MINILM, MPNET

COMMIT = "ab" * 20


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves the toy encoder as lab/toy at `COMMIT`, and logs `.requests`."""
    toy, directory = literature.TextEncoder("toy"), tmp_path / "repository"
    toy.tokenizer.save_pretrained(directory)
    toy.transformer.save_pretrained(directory)
    files = {file.name: file.read_bytes() for file in directory.iterdir()}
    files |= {"tf_model.h5": b"unused", "pytorch_model.bin": b"unused", "onnx/config.json": b"{}"}
    digests = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
    tree = [{"type": "file", "path": n, "size": len(files[n]), "oid": digests[n]} for n in files]
    summary = {"id": "lab/toy", "sha": COMMIT, "siblings": [{"rfilename": n} for n in files]}

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            path = urlsplit(self.path).path
            server.requests.append(path)
            name = path.partition(f"/resolve/{COMMIT}/")[2]
            content = files.get(name, json.dumps(tree if "/tree/" in path else summary).encode())
            self.send_response(200)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", digests.get(name, ""))
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.expected = [], toy.embed("pain")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    constants = {
        "ENDPOINT": url,
        "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "models"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_ETAG_TIMEOUT": 10**10,
    }
    for name, value in constants.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(pretrained.REVISIONS, "lab/toy", COMMIT)
    yield server
    server.shutdown()
    server.server_close()


def test_download_names_the_revision_shows_progress_and_happens_once(hub, monkeypatch, capsys):
    monkeypatch.delenv("VOXELBRIDGE_OFFLINE")
    np.testing.assert_allclose(
        literature.TextEncoder("lab/toy").embed("pain"), hub.expected, atol=1e-5
    )
    messages = capsys.readouterr().err
    assert f"lab/toy at revision {COMMIT}" in messages
    assert "%|" in messages  # a progress bar
    assert f"/lab/toy/resolve/{COMMIT}/model.safetensors" in hub.requests
    assert not [path for path in hub.requests if path.endswith((".h5", ".bin", "onnx/config.json"))]
    hub.requests.clear()
    literature.TextEncoder("lab/toy")
    assert (hub.requests, capsys.readouterr().err) == ([], "")


@pytest.mark.parametrize("missing_file", ["model.safetensors", "tokenizer.json"])
def test_interrupted_download_is_completed(hub, missing_file, tmp_path, monkeypatch):
    monkeypatch.delenv("VOXELBRIDGE_OFFLINE")
    literature.TextEncoder("lab/toy@main")
    next(tmp_path.glob(f"models/*/snapshots/{COMMIT}/{missing_file}")).unlink()
    actual = literature.TextEncoder("lab/toy@main").embed("pain")
    np.testing.assert_allclose(actual, hub.expected, atol=1e-5)


def test_offline_sends_no_request(hub, monkeypatch):
    with pytest.raises(OSError, match="VOXELBRIDGE_OFFLINE is set"):
        literature.TextEncoder("lab/toy")
    with pytest.raises(OSError, match="VOXELBRIDGE_OFFLINE is set"):
        literature.ChatModel("lab/toy").reply(
            [literature.Prompt([{"role": "user", "content": "a"}])]
        )
    assert hub.requests == []
    with monkeypatch.context() as online:
        online.delenv("VOXELBRIDGE_OFFLINE")
        literature.TextEncoder("lab/toy")
    hub.requests.clear()
    literature.TextEncoder("lab/toy")
    assert hub.requests == []


def test_directory_without_tokenizer_is_rejected(tmp_path):
    literature.TextEncoder("toy").transformer.save_pretrained(tmp_path)
    with pytest.raises(OSError, match="no tokenizer files"):
        literature.TextEncoder(str(tmp_path))


@pytest.mark.parametrize("name", [MINILM, MPNET, CHAT_MODELS["quick"], CHAT_MODELS["paper"]])
def test_default_models_are_pinned_to_commits(name):
    assert len(bytes.fromhex(pretrained.split_revision(name)[1])) == 20
    assert pretrained.split_revision(f"{name}@v2") == (name, "v2")
