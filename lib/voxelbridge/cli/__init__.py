"""The `voxelbridge` command. Each subcommand imports what it needs, so that --help is fast."""

import gc
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path

import typer

from voxelbridge.cli import data_commands, lesson_commands, query_commands
from voxelbridge.cli.command import Command

COMMANDS: dict[str, Callable[..., int]] = {
    "lab": lesson_commands.open_lab,
    "run": lesson_commands.execute_lessons,
    "init": lesson_commands.init_directory,
    "stamp": lesson_commands.stamp_fork,
    "sweep": lesson_commands.sweep_grid,
    "fetch": data_commands.fetch_data,
    "query": query_commands.query_literature,
    "decode": query_commands.decode_location,
    "augment": data_commands.augment_corpus,
}
HUGE_PAGE_DIRECTORY = Path("/sys/kernel/mm/transparent_hugepage")

app = typer.Typer(
    help="Run the voxelbridge course.",
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they can show local variables, which may hold API keys
)
for name, function in COMMANDS.items():
    # `lab` forwards unknown options, and `decode` takes negative numbers, which look like options.
    settings = {"ignore_unknown_options": name in ("lab", "decode")}
    app.command(name, cls=Command, context_settings=settings)(function)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line `arguments` (default: `sys.argv`), and raise SystemExit."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(100_000)  # saves a second of garbage collection while torch is imported
    # Training on a CPU spends much of its time in page faults, which huge pages avoid. PyTorch
    # reads this at its first tensor, and warns if Linux has none. Kernels inherit it.
    if HUGE_PAGE_DIRECTORY.exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Unlike app(), this leaves sys.excepthook alone. Explicit arguments are not globbed on Windows.
    typer.main.get_command(app)(sys.argv[1:] if arguments is None else arguments, "voxelbridge")
