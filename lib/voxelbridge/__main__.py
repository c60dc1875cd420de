"""The entry point of `python -m voxelbridge`."""

from voxelbridge.cli import main

main()
