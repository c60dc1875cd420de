"""The endpoint backend: a real server for normal use, and a mock for failures."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
import types
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from voxelbridge import cli
from voxelbridge.classroom.runner import run
from voxelbridge.literature import AugmentedTexts, ChatModel, Prompt, conversation
from voxelbridge.literature.llm import endpoint
from voxelbridge.literature.llm.endpoint import RequestLimitError

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "not-a-real-key-0123456789"


def build_prompt(text, **settings):
    return Prompt([{"role": "user", "content": text}], **settings)


def build_completion(content, finish_reason="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


@pytest.fixture
def mock_server(monkeypatch):
    """A loopback server that answers with `.answer(text)`, and logs `.texts` and `.keys`."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text = request["messages"][-1]["content"]
            server.texts.append(text)
            server.keys.append(self.headers["Authorization"])
            status, body = server.answer(text)
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("VOXELBRIDGE_API_KEY", raising=False)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.texts, server.keys = f"http://127.0.0.1:{server.server_port}/v1", [], []
    server.answer = lambda text: build_completion(text.upper())
    server.chat = lambda **options: ChatModel("m", server.url, **options)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("response", "reply"),
    [
        (build_completion(None), ("", "complete")),
        (build_completion("Half a sen", "length"), ("Half a sen", "cut off")),
        (build_completion(None, refusal="I cannot."), ("", "refused")),
        (build_completion("", "content_filter"), ("", "refused")),
        ((400, {"error": {"code": "content_filter", "message": "no"}}), ("", "refused")),
    ],
)
def test_endpoint_reports_empty_refused_and_truncated_replies(mock_server, response, reply):
    mock_server.answer = lambda _: response
    assert mock_server.chat().reply([build_prompt("a")]) == [reply]


def test_endpoint_retries_rate_limit_and_timeout(mock_server, monkeypatch):
    monkeypatch.setattr(endpoint, "TIMEOUT_SECONDS", 1.0)
    failures = [lambda: (429, {}), lambda: time.sleep(1.5) or (500, {}), lambda: (503, {})]
    mock_server.answer = lambda text: failures.pop(0)() if failures else build_completion("done")
    assert mock_server.chat().reply([build_prompt("a")])[0].text == "done"
    assert len(mock_server.texts) == 4


def test_endpoint_failure_keeps_received_replies(mock_server):
    prompts = [build_prompt(letter) for letter in "abcdefghij"]
    mock_server.answer = lambda text: (429, {}) if text == "f" else build_completion(text.upper())
    with pytest.raises(OSError, match=r"rate-limiting.*resumes"):
        mock_server.chat().reply(prompts)
    mock_server.answer = lambda text: build_completion(text.upper())
    assert [reply.text for reply in mock_server.chat().reply(prompts)] == list("ABCDEFGHIJ")
    assert sorted(text for text in mock_server.texts if text != "f") == list("abcdeghij")


def test_max_requests_rejects_whole_job_and_counts_retries(mock_server, capsys):
    chat, prompts = mock_server.chat(max_requests=3), [build_prompt(letter) for letter in "abcd"]
    chat.print_job_size("Job", prompts, rounds=3)
    assert "4 prompts" in capsys.readouterr().out
    with pytest.raises(RequestLimitError, match="4 more requests"):
        chat.reply(prompts)
    assert not mock_server.texts
    mock_server.answer = lambda _: (429, {})
    with pytest.raises(RequestLimitError, match="cap is 3"):
        chat.reply(prompts[:1])
    assert len(mock_server.texts) == 3


def test_openai_key_is_sent_to_no_other_server(mock_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    mock_server.chat().reply([build_prompt("a")])
    assert mock_server.keys == ["Bearer no-key"]
    assert endpoint.Endpoint("m", "https://api.openai.com/v1", 0)._client.api_key == KEY


def test_api_key_from_colab_secret(mock_server, monkeypatch):
    userdata = types.SimpleNamespace(get=lambda _: KEY, SecretNotFoundError=KeyError)
    monkeypatch.setitem(sys.modules, "google.colab", types.SimpleNamespace(userdata=userdata))
    mock_server.chat().reply([build_prompt("a")])
    assert mock_server.keys == [f"Bearer {KEY}"]


@pytest.mark.parametrize(("status", "message"), [(401, "VOXELBRIDGE_API_KEY"), (400, "answered")])
def test_api_key_is_redacted_from_errors_and_cache(mock_server, monkeypatch, status, message):
    monkeypatch.setenv("VOXELBRIDGE_API_KEY", KEY)
    mock_server.answer = lambda text: (
        build_completion(KEY) if text == "a" else (status, {"error": KEY})
    )
    chat = mock_server.chat()
    chat.reply([build_prompt("a")])
    with pytest.raises(OSError, match=message) as caught:
        chat.reply([build_prompt("b")])
    assert mock_server.keys[0] == f"Bearer {KEY}"
    assert KEY not in "".join(traceback.format_exception(caught.value)) + repr(chat)
    [cache] = Path(os.environ["VOXELBRIDGE_CACHE"]).glob("*.sqlite")
    assert KEY.encode() not in cache.read_bytes()


@pytest.mark.parametrize(
    ("response", "message"), [((404, {}), "has no model 'm'"), ((200, {}), "gave no chat reply")]
)
def test_endpoint_error_names_wrong_model_or_address(mock_server, response, message):
    mock_server.answer = lambda _: response
    with pytest.raises(OSError, match=message):
        mock_server.chat().reply([build_prompt("a")])


@pytest.fixture(scope="module")
def real_server(tmp_path_factory):
    """`transformers serve` with a real model, on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("serve") / "log"
    command = [Path(sys.executable).with_name("transformers"), "serve", SMALL, "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("wb") as output, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
        server = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            for _ in range(600):
                assert server.poll() is None, log.read_text("utf-8")
                with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
            server.wait()


@pytest.mark.real_model
def test_real_server_replies_and_reports_truncation(real_server):
    capital = conversation("Name the capital.", [("France", "Paris"), ("Japan", "Tokyo")], "Italy")
    prompts = [
        Prompt(capital, 16),
        build_prompt("Tell me a long story.", max_tokens=3, temperature=0.7),
    ]
    answer, story = ChatModel(SMALL, real_server).reply(prompts)
    assert "Rome" in answer.text
    assert story.ending == "cut off"
    assert ChatModel(SMALL, real_server, max_requests=0).reply(prompts) == [answer, story]


@pytest.mark.real_model
@pytest.mark.slow
def test_lesson_uses_real_server_through_parameters(real_server, tmp_path):
    parameters = {"profile": "smoke", "chat_model": SMALL, "endpoint": real_server}
    plan = run.plan_run(["10"], {**parameters, "test_studies": 2, "rounds": 1})
    [report] = run.run_lessons(plan, tmp_path)
    assert report["error"] is None
    assert f"{SMALL} at {real_server}" in (tmp_path / "10_text2semantics.html").read_text("utf-8")


@pytest.mark.real_model
@pytest.mark.real_data
def test_augment_command_uses_real_server(real_server, tmp_path):
    output_file = tmp_path / "texts.json.gz"
    with pytest.raises(SystemExit, match="0"):
        cli.main(
            [
                "augment",
                str(output_file),
                "--studies",
                "1",
                "--model",
                SMALL,
                "--endpoint",
                real_server,
            ]
        )
    texts = AugmentedTexts.load(output_file)
    assert (len(texts.table), texts.recipe["endpoint"]) == (5, real_server)
    assert texts.table["text"].str.len().max() > 10
