"""read_studies, on files as people save them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxelbridge import literature
from voxelbridge.literature.data.readers.coordinates import talairach_to_mni

TITLES = ["Pain, heat", "Faces"]
PEAKS = [[-38.5, 20, 4], [10, -2, 0], [42, -50, -20]]
CLEAN = 'id,title,x,y,z\n7,"Pain, heat",-38.5,20,4\n7,"Pain, heat",10,-2,0\n3,Faces,42,-50,-20\n'
FILE_VARIANTS = {
    "clean.csv": CLEAN,
    "wrapped.csv": '"My\nreview",,,,\n' + CLEAN.replace("Pain, heat", "Pain,\nheat"),
    "interleaved.tsv": "id\ttitle\tx\ty\tz\n7\tPain, heat\t-38.5\t20\t4\n3\tFaces\t42\t-50\t-20\n"
    "7\tpain,  heat\t10\t-2\t0\n",
    "european.csv": "\ufeffMy review;;;;\r\n\r\nStudy_ID;Text;X;Y;Z\r\n7;Pain, heat;−38,5;20;4\r\n"
    ";;;;\r\n7;Pain, heat;+10;–2;0\r\n3;Faces;42;-50;-20\r\n",
    "merged cells.txt": "PMID\tTitle\tx\ty\tz\n7\tPain, heat\t-38.5\t20\t4\n\t\t10\t-2\t0\n"
    "3\tFaces\t42\t-50\t-20\n",
    "sleuth.txt": "// Reference=MNI\n// Pain, heat\n// Subjects=9\n-38.5\t20\t4\n10\t-2\t0\n\n"
    "// Faces\n// Subjects=9\n42\t-50\t-20\n",
    "typed.txt": "My review\r//reference = mni\t\t\r\r//Pain,\r// heat\r// PubMedId = 7\r"
    "// Subjects = 9\r\r −38,5  20 4\r10, -2, 0\r// Faces\r42,-50,-20",
}


def write_file(directory, name, text):
    content = text.encode()
    (directory / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return directory / name


def assert_clean(corpus):
    assert corpus.titles == TITLES
    assert corpus.peaks[["x", "y", "z"]].to_numpy().tolist() == PEAKS
    assert corpus.peaks["id"].tolist() == corpus.studies["id"].iloc[[0, 0, 1]].tolist()


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_read_studies_parses_file_variants(name, tmp_path):
    assert_clean(literature.read_studies(write_file(tmp_path, name, FILE_VARIANTS[name])))


def test_load_corpus_reads_workbook(tmp_path):
    pd.read_csv(write_file(tmp_path, "a.csv", CLEAN)).to_excel(tmp_path / "a.xlsx", startrow=2)
    assert_clean(literature.load_corpus(tmp_path / "a.xlsx"))


def test_read_studies_pubget_directory_logs_report(tmp_path, caplog):
    write_file(tmp_path, "metadata.csv", "pmcid,pmid,title\n1,70.0,Pain\n2,,Faces\n3,9,No peaks\n")
    write_file(
        tmp_path, "coordinates.csv", "pmcid,table_id,x,y,z\n2,a,1,2,3\n1,a,4,5,6\n8,a,0,0,0\n"
    )
    write_file(tmp_path, "coordinate_space.csv", "pmcid,coordinate_space\n1,TAL\n2,UNKNOWN\n")
    corpus = literature.read_studies(tmp_path)
    assert corpus.studies.to_numpy().tolist() == [["1", "Pain", "70"], ["2", "Faces", ""]]
    expected = [talairach_to_mni(np.array([4, 5, 6])), [1, 2, 3]]
    np.testing.assert_allclose(corpus.peaks[["x", "y", "z"]], expected)
    assert corpus.report == (1, 1, 1, 1)
    [record] = caplog.records
    assert record.levelname == "WARNING"
    assert "1 peaks converted from Talairach" in record.getMessage()


def test_split_keeps_experiments_of_one_paper_together(tmp_path):
    blocks = [f"// Paper {n}, 2001: task {k}\n1 2 3\n" for n in range(30) for k in (1, 1, 2)]
    corpus = literature.read_studies(write_file(tmp_path, "a.txt", "\n".join(blocks)))
    assert corpus.studies["id"].nunique() == 90
    assert corpus.report.assumed_peaks == 90
    assert sum(part.studies["paper"].nunique() for part in corpus.split()) == 30


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", CLEAN + "4,Fear,1,two,3\n", "a.csv, line 5: a peak must be three numbers"),
        ("a.csv", CLEAN + "4,Fear,1,,3\n", "line 5: a peak must"),
        ("a.csv", CLEAN + "4,Fear,1,nan,3\n", "line 5: a peak must"),
        ("a.csv", CLEAN + '4,"Two\nlines",1,2,3\n3,Fear,1,2,3\n', "line 7: .* another title"),
        ("a.csv", CLEAN + '4,"Fear,1,2,3\n5,Joy,1,2,3\n', "line 5: a quotation mark"),
        ("a.csv", 'id,x,y,z,title\n1,1,2,3,"Fear\n2,1,2,3,Joy\n', "line 2: a quotation mark"),
        ("a.csv", CLEAN + '4,"Fear,1,2,3\n5,"Joy",1,2,3\n', "line 5: a quotation mark"),
        ("a.csv", CLEAN + ",Fear,1,2,3\n", "line 5: the study's id is missing"),
        ("a.csv", CLEAN + "4,,1,2,3\n", "line 5: this study has no title"),
        ("a.csv", "id,x,y,z\n1,1,2,3\n", "no title column"),
        ("a.csv", "id,title,x,y,z,system\n1,a,1,2,3,TAL\n", "'system' gives the space"),
        ("a.csv", "id,title,x,y,z\n", "no study"),
        ("a.csv", "id,title,x,y,z\n1,a,400,500,600\n", "must be millimetres"),
        ("a.csv", "", "no header row"),
        ("a.xlsx", CLEAN, "not an Excel workbook"),
        ("a.txt", "// Reference=MNI\n1 2 3\n", "line 2: a '// name' line"),
        ("a.json", '{\n"studies": [}', "a.json, line 2"),
        ("a.json", '{"studies": ["a1"]}', "Export the studyset nested"),
        (
            "a.json",
            '{"studies": [{"analyses": [{"points": [{"coordinates": [1, 2]}]}]}]}',
            r"a.json, studies\[0\].analyses\[0\].points\[0\]: a peak",
        ),
    ],
)
def test_read_studies_error_names_file_and_line(name, text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        literature.read_studies(write_file(tmp_path, name, text))


@given(st.lists(st.tuples(st.integers(0, 4), *[st.integers(-60, 60)] * 3), min_size=1))
def test_read_studies_aligns_maps_for_any_row_order(tmp_path_factory, rows):
    table = pd.DataFrame(rows, columns=["id", "x", "y", "z"])
    file = tmp_path_factory.mktemp("table") / "peaks.csv.gz"
    table.assign(title="study " + table["id"].astype(str)).to_csv(file, index=False)
    corpus = literature.read_studies(file)
    assert corpus.titles == [f"study {n}" for n in table["id"].unique()]
    np.testing.assert_allclose(corpus.maps(), literature.peaks_to_maps(table), atol=1e-6)


def test_read_studies_sleuth_ids_are_unique_when_title_ends_like_repeat(tmp_path):
    titles = ["Pain", "Pain", "Pain #2", "Pain"]
    text = "\n".join(f"// {title}\n{x} 2 3\n" for x, title in enumerate(titles))
    corpus = literature.read_studies(write_file(tmp_path, "a.txt", text))
    assert corpus.titles == titles
    assert corpus.studies["id"].tolist() == ["Pain", "Pain #2", "Pain #2 #2", "Pain #3"]
    assert corpus.peaks["x"].tolist() == [0, 1, 2, 3]
