"""The `query` and `decode` commands. Arguments are validated before the slow imports."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from voxelbridge.cli.command import is_option

NIFTI_SUFFIXES = (".nii", ".nii.gz")
OutputPath = Annotated[
    Path | None, Option("-o", "--out", help="The map (.nii.gz); with --file, a new directory.")
]


def query_literature(
    text: Annotated[list[str] | None, Argument(help='Such as "working memory".')] = None,
    versus: Annotated[str | None, Option(help="A second query to subtract.")] = None,
    file: Annotated[Path | None, Option(help="A query per line, or a `query` column.")] = None,
    output_path: OutputPath = None,
    z_path: Annotated[Path | None, Option("-z", help="The query's z map (.nii.gz).")] = None,
    figure: Annotated[Path | None, Option(help="An image of the z map (.png).")] = None,
    report: Annotated[Path | None, Option(help="Everything, as one web page (.html).")] = None,
    force: Annotated[bool, Option("--force", help="Map a query that is not covered.")] = False,
) -> int:
    """Ask the literature where in the brain a topic is. Status 1 means that a map was withheld."""
    if bool(text) == bool(file):
        raise ValueError("Give either a text or --file.")
    _check_suffix(report, "--report", (".html", ".htm"))
    if file:
        if versus or z_path or figure:
            raise ValueError("--versus, -z and --figure go with one text, not with --file.")
        return _query_file(file, output_path, report, force)
    _check_suffix(output_path, "-o", NIFTI_SUFFIXES)
    _check_suffix(z_path, "-z", NIFTI_SUFFIXES)
    _check_suffix(figure, "--figure", (".png",))
    if output_path and z_path and output_path.resolve() == z_path.resolve():
        raise ValueError("-o and -z must name different files.")
    from voxelbridge import literature
    from voxelbridge.core.files import write_atomically
    from voxelbridge.literature.query.export import save_image

    answer = literature.ask(" ".join(text or []), versus, force)
    print(answer.summary())
    if report:
        literature.write_report(answer, report)
    if figure:
        from voxelbridge.plots import render_png

        write_atomically(figure, render_png(literature.plot_answer(answer)))
    if not answer.drawn:
        print("No map was written. --force draws one anyway, unless the text is empty or too long.")
        return 1
    for path, image in (output_path, answer.image), (z_path, answer.z_image):
        if path:
            save_image(image, path)
    return 0


def decode_location(
    location: Annotated[list[str], Argument(help="A NIfTI file, or X Y Z in mm.")],
    count: Annotated[int, Option("-n", "--count", help="The number of terms and studies.")] = 10,
) -> int:
    """List the terms and studies closest to a map or a coordinate."""
    if unknown := [argument for argument in location if is_option(argument)]:
        raise BadParameter(f"No such option: {unknown[0]}")
    from voxelbridge import literature
    from voxelbridge.literature.data.readers.coordinates import parse_peak

    coordinates = [value.rstrip(",") for value in location]
    target = parse_peak(coordinates, "The coordinate") if len(location) > 1 else location[0]
    print(literature.decode(target, count))
    return 0


def _query_file(path: Path, directory: Path | None, report_path: Path | None, force: bool) -> int:
    if directory is None or directory.name.lower().endswith(NIFTI_SUFFIXES):
        raise ValueError("With --file, -o must name a directory for the maps.")
    if directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise ValueError(f"{directory} is already in use. Give -o a new or empty directory.")
    from tqdm import tqdm

    from voxelbridge import literature
    from voxelbridge.literature.query import export
    from voxelbridge.literature.query.engine import load_shipped_librarian

    queries = export.read_queries(path)
    if report_path:
        from voxelbridge.literature.query.figures import check_report_size

        check_report_size(len(queries))
    stream = export.answer_queries(load_shipped_librarian(), queries, force)
    answers = list(stream) if report_path else stream
    table = export.save_answers(tqdm(answers, total=len(queries), disable=None), directory)
    if report_path:
        literature.write_report(answers, report_path)
    map_count = int((table["map"] != "").sum())
    summary_file = directory / export.SUMMARY_FILE_NAME
    print(f"{map_count:,} of {len(table):,} queries have maps. See {summary_file}")
    return int(map_count < len(table))


def _check_suffix(path: Path | None, option: str, suffixes: tuple[str, ...]) -> None:
    if path and not path.name.lower().endswith(suffixes):
        raise ValueError(f"{option} must name a file that ends in {' or '.join(suffixes)}: {path}")
