import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import hypothesis
import matplotlib
import pytest

from voxelbridge.core import transfers

matplotlib.use("Agg")
hypothesis.settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def cached_models():
    """Download the models once, so that the tests that load them can run offline."""
    from voxelbridge.core.pretrained import REVISIONS, download_model

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("VOXELBRIDGE_OFFLINE", raising=False)
        for name in REVISIONS:
            if "1.7B" not in name:
                download_model(name)


@pytest.fixture(autouse=True)
def isolate_data_sources(request, tmp_path_factory, monkeypatch):
    """Only tests marked real_data see the user's cache and mirror. None reaches the internet."""
    if request.node.get_closest_marker("real_model"):
        request.getfixturevalue("cached_models")
    monkeypatch.setenv("VOXELBRIDGE_OFFLINE", "1")
    if not request.node.get_closest_marker("real_data"):
        monkeypatch.setenv("VOXELBRIDGE_CACHE", os.fspath(tmp_path_factory.mktemp("cache")))
        monkeypatch.setenv("VOXELBRIDGE_MIRROR", os.fspath(tmp_path_factory.mktemp("mirror")))


@pytest.fixture
def retry_delays(monkeypatch):
    """The seconds that downloads would have slept between attempts."""
    delays = []
    monkeypatch.setattr(transfers, "time", SimpleNamespace(sleep=delays.append))
    return delays


@pytest.fixture
def web(tmp_path, monkeypatch, retry_delays):
    """A loopback server of `.directory` at `.url`, which logs `.requests` and can `.truncate`.

    It first answers with each (status, headers) of `.failures`. Status None closes the connection.
    """

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            if not server.failures:
                return super().do_GET()
            status, headers = server.failures.pop(0)
            if status:
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

        def copyfile(self, source, output):
            server.requests.append(self.path)
            output.write(source.read(100 if server.truncate else -1))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    directory = tmp_path / "web"
    directory.mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory))
    server.directory, server.url = directory, f"http://127.0.0.1:{server.server_port}"
    server.requests, server.failures, server.truncate = [], [], False
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
