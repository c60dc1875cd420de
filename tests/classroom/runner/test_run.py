import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

from voxelbridge.classroom.runner.run import EncryptedKernelManager, create_run_directory, plan_run


def test_plan_run_selects_each_lessons_parameters():
    plan = plan_run(["8", "01_explore_fmri.ipynb"], {"seed": "2", "recompute": "false"})
    assert plan == {
        "08_text2brain": {"seed": 2, "recompute": False},
        "01_explore_fmri": {"seed": 2},
    }


def test_create_run_directory_concurrent_calls(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(create_run_directory, 8 * [tmp_path / "run"]))) == 8


def test_kernel_shutdown_sends_no_interrupt(monkeypatch):
    signals = []

    async def record_signal(signal_number):
        signals.append(signal_number)

    async def start_and_shut_down():
        manager = EncryptedKernelManager()
        await manager.start_kernel()
        monkeypatch.setattr(manager.provisioner, "send_signal", record_signal)
        await manager.shutdown_kernel(now=True)

    asyncio.run(start_and_shut_down())
    assert signal.SIGINT not in signals
