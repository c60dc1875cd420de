import pytest

from voxelbridge import cli


@pytest.fixture
def run_command(capsys):
    """Return a function that runs the command line, and returns its exit status and its output."""

    def run_arguments(arguments):
        try:
            status = cli.main(arguments)
        except SystemExit as stop:
            status = stop.code
        output = "".join(capsys.readouterr())
        return (1, output + status) if isinstance(status, str) else (status or 0, output)

    return run_arguments
