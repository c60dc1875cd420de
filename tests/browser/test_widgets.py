"""Each lesson's student copy, unsolved, in real JupyterLab: run it, and move every control."""

import json
import re
import secrets
import socket
import subprocess
import sys
import time

import nbformat
import pytest

from voxelbridge.classroom.parameters import LESSONS
from voxelbridge.classroom.runner.distribute import copy_lessons

pytestmark = pytest.mark.slow
KERNEL_ERROR = re.compile(rb'"msg_type": ?"error"|Traceback')


@pytest.fixture
def lab_url(tmp_path, monkeypatch):
    """The URL of a JupyterLab on `tmp_path`, with {} for a notebook's name."""
    settings = tmp_path / "settings/@jupyterlab"
    for plugin, values in {
        "notebook-extension/tracker": {"windowingMode": "none"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        (settings / plugin).parent.mkdir(parents=True)
        (settings / f"{plugin}.jupyterlab-settings").write_text(json.dumps(values))
    monkeypatch.setenv("JUPYTERLAB_SETTINGS_DIR", str(settings.parent))
    monkeypatch.setenv("JUPYTERLAB_WORKSPACES_DIR", str(tmp_path / "workspaces"))
    monkeypatch.setenv("JUPYTER_TOKEN", token := secrets.token_hex())
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    options += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path)
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.2)
    yield f"http://127.0.0.1:{port}/lab/tree/{{}}.ipynb?token={token}"
    server.terminate()
    server.wait()


def change_control(control):
    """Change a control as a user would. Return False if it has only one value."""
    if (handle := control.locator(".noUi-handle")).count():
        low, current, high = (
            float(handle.get_attribute(f"aria-value{n}")) for n in ("min", "now", "max")
        )
        handle.press("ArrowRight" if current < high else "ArrowLeft")
        return low < high
    if (menu := control.locator("select")).count():
        menu.select_option(index=(last := menu.locator("option").count() - 1))
        return last > 0
    if (checkbox := control.locator("input[type=checkbox]")).count():
        checkbox.click()
        return True
    field = control.locator("input")
    field.fill("reading words" if field.input_value() else "painful heat")
    field.press("Enter")
    return True


@pytest.mark.parametrize("name", LESSONS)
def test_unsolved_lesson_runs_and_controls_redraw(name, lab_url, page, tmp_path):
    from playwright.sync_api import expect

    copy_lessons(tmp_path, student=True)
    notebook = nbformat.read(tmp_path / f"{name}.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace('profile = "quick"', 'profile = "smoke"')
    nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
    page.goto(lab_url.format(name))
    kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
    page.wait_for_function(f"{kernel}?.status === 'idle'", timeout=120_000)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(page.get_by_text(f"Finished {name}")).to_be_attached()
    unsolved_count = sum("NotImplementedError" in cell.source for cell in notebook.cells)
    expect(page.get_by_text("is not written yet. Hint:")).to_have_count(unsolved_count)

    boxes = page.locator(".jp-OutputArea-output > .widget-vbox:not(:has(button))")
    expect(boxes).to_have_count(
        len(re.findall(r"lesson\.explore\(|search_box\(", nbformat.writes(notebook)))
    )
    for box in boxes.all():
        image = box.locator(":scope > :last-child")
        for control in box.locator(":scope > :not(:last-child)").all():
            before = image.evaluate("element => element.outerHTML")
            if change_control(control):
                changed = "([element, before]) => element.outerHTML !== before"
                page.wait_for_function(changed, arg=[image.element_handle(), before])
    if name.startswith("06"):
        page.get_by_placeholder("initials or a nickname").fill("test")
        page.get_by_role("button", name="Start", exact=True).click()
        page.get_by_role("button", name="Left", exact=True).click()
        expect(page.get_by_text(re.compile(r"^2 of \d+"))).to_be_visible()
    assert not [f for f in frames if KERNEL_ERROR.search(f if isinstance(f, bytes) else f.encode())]
