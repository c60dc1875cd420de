import pytest

from voxelbridge import cli


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """A function that runs the command in `tmp_path`, and returns its status or error message."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            cli.main([str(argument) for argument in arguments])
        return exit_info.value.code

    return run
