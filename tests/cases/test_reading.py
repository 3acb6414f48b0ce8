"""Cases as people have them: frames, workbooks, other spellings and other marks."""

import csv
import io
import math
import warnings

import numpy as np
import pytest
from pytest import approx

import bnet
from bnet.cases.sources import csv_file

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")
ILL = "P(Condition=present)"
POSITIVE, NEGATIVE = 95 / 590, 5 / 9410
GAUGE = "node X ~ normal(0, sd: 1)\nnode Copy ~ normal(X, sd: 1)"


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


@pytest.fixture
def read(tmp_path):
    """The values of X in a file, or the problem with each."""

    def run(content, **options):
        (tmp_path / "c.csv").write_bytes(content if type(content) is bytes else content.encode())
        pieces = []
        bnet.score_file(bnet.loads(GAUGE), tmp_path / "c.csv", pieces.append, "Copy", **options)
        rows = csv.DictReader("".join(pieces).splitlines())
        return [row["problem"] or approx(float(row["mean(Copy)"])) for row in rows]

    return run


def test_a_state_that_pandas_takes_for_missing(pandas, tmp_path):
    network = bnet.loads("node Flow (None, Some) ~ uniform\nnode B (y, n) ~ uniform")
    (path := tmp_path / "c.csv").write_text("Flow\nNone\nNone\nSome\n")
    for frame in (pandas.read_csv(path), pandas.read_csv(path, dtype="category")):
        with pytest.raises(bnet.DataError, match="keep_default_na=False"):
            bnet.fit(network, frame)
        with pytest.raises(bnet.DataError, match="keep_default_na=False"):
            bnet.score(network, frame, "B")
    fitted = bnet.fit(network, pandas.read_csv(path, keep_default_na=False), prior=0).network
    assert bnet.query(fitted)["Flow"]["None"] == approx(2 / 3)


def test_indexes_are_read_by_label(pandas, example):
    frame = pandas.DataFrame({"id": [1, 2], "x": 0, "Test": ["positive", "negative"]})
    for index in ("Test", ["id", "Test"]):
        scored = bnet.score(example("screening"), frame.set_index(index), "Condition")
        assert list(scored[ILL]) == approx([POSITIVE, NEGATIVE])
    truths = pandas.Series({"b": "absent", "a": "present"})
    cases = {"Test": pandas.Series({"a": "positive", "b": "negative"}), "Condition": truths}
    assert bnet.validate(example("screening"), cases, "Condition").auc == 1


def test_cells_and_frames_of_other_types(pandas):
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")

    class Mine(polars.DataFrame):
        pass

    network = bnet.loads(
        "node A (0.1, 0.2) ~ uniform\nnode collect (0, 1) ~ uniform\n"
        "node Y (y, n) ~ A + collect / 2, rest"
    )
    columns = {"A": np.array([0.1, np.nan], np.float32), "collect": np.array([True, False])}
    for kind in (dict, pandas.DataFrame, Mine, arrow.table):
        assert np.array(bnet.score(network, kind(columns), "Y")["P(Y=y)"]) == approx([0.6, 0.15])
    nullable = pandas.DataFrame(columns).astype({"A": "Float32", "collect": "boolean"})
    assert list(bnet.score(network, nullable, "Y")["P(Y=y)"]) == approx([0.6, 0.15])


def test_threaded_dask_leaves_the_notes_on(example):
    cases = pytest.importorskip("dask.dataframe").from_dict({"Test": ["positive"] * 64}, 16)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        bnet.score(example("screening"), cases, "Condition").compute(scheduler="threads")
        bnet.score(example("screening"), {"Test": ["positive"], "Retset": [""]}, "Condition")
    assert any("Retset" in str(note.message) for note in notes)


def test_a_row_of_totals_is_no_case(read, pandas, tmp_path):
    with pytest.warns(bnet.Note, match="1 row of totals taken for no case: line 4"):
        assert read("id,X\n1,6.5\n2,4.1\nTotal,10.6\n")[1:] == [
            4.1,
            "this row holds totals, and is no case",
        ]
    for cases in (tmp_path / "c.csv", pandas.read_csv(tmp_path / "c.csv")):
        fitted = bnet.fit(bnet.loads(GAUGE), cases).network
        assert bnet.query(fitted)["X"].mean == approx(5.3)
    assert read("kind,X\npartial,1\ntotal,2\npartial,4\ntotal,3\n", totals="keep") == [1, 2, 4, 3]
    groups = read("id,X\n1,1\n2,2\nTotal,3\n3,4\n4,5\nTotal,9\nMean,3\n")
    assert [found for found in groups if type(found) is not str] == [1, 2, 4, 5]


@pytest.mark.parametrize(
    "content, options, expected",
    [
        ("id;X\n1;6,5\n2;1.234\n", {}, [6.5, None]),
        ("id;X\n1;987\n2;1.234\n", {}, [987, None]),
        ("id;X\n1;6.5\n2;1.234\n3;1,234\n", {}, [6.5, 1.234, None]),
        ("id;X\n1;1,234\n2;1.234,5\n3;−1 000,5\n", {}, [1.234, 1234.5, -1000.5]),
        ('id,X\n1,"1,234"\n2,1.234\n3,"1,234.5"\n', {}, [None, 1.234, 1234.5]),
        ("id\tX\n1\t6,5\n2\t1.234\n3\t1,234\n", {}, [6.5, None, 1.234]),
        ("id;X\n1;6,5\n2;1.234\n", {"decimal": ","}, [6.5, 1234]),
        ("id;X\n1;1,234\n2;1.234\n", {"decimal": "."}, [1234, 1.234]),
    ],
)
def test_decimal_marks(read, content, options, expected):
    found = read(content, **options)
    assert [None if "mark thousands" in str(x) else x for x in found] == expected


def test_a_decimal_comma_far_into_a_file(read, monkeypatch):
    monkeypatch.setattr(csv_file, "_CHARACTERS_AT_A_TIME", 100)
    with pytest.raises(bnet.DataError, match="decimal="):
        read("id\tX\n" + "1\t1.234\n" * 100 + "2\t6,5\n")


def test_an_emoji_across_a_block_of_utf_16(read):
    for padding in range(3):
        text = "name,X\n" + ("x" * 1020 + ",1\n") * 128 + "x" * (118 + padding) + "😀\u0a0a,2\n"
        assert read(text.encode("utf-16"))[-1] == 2


def test_raw_numbers_fall_into_intervals_and_values():
    network = bnet.loads(
        "node Age (young = 0..40, old = 40..120) ~ uniform\nnode G (low = 1, high = 5) ~ uniform"
    )
    cases = {"Age": [39.9, 40, "120", "young", "52,5", None], "G": [1, "5", "low", 1.0, "", 1]}
    beliefs = bnet.query(bnet.fit(network, cases, prior=0).network)
    assert (beliefs["Age"]["young"], beliefs["G"]["low"]) == approx((0.4, 0.8))
    with pytest.raises(bnet.DataError, match="121 is in no interval of `Age`"):
        bnet.fit(network, {"Age": [121.0]})


def test_other_spellings_are_proposed_and_never_guessed(cli, tmp_path):
    model = (
        "node Sex (male, female) ~ uniform\nnode Ill (yes, no) ~ uniform\nnode N (0, 1) ~ uniform"
    )
    (tmp_path / "m.bn").write_text(model)
    (tmp_path / "c.csv").write_text("Gender,Ill,N,n of\nM,1,1,3\nF,0,0,1\nF,-9,0,0.5\n")
    words = ["fit", tmp_path / "m.bn", tmp_path / "c.csv", "-o", tmp_path / "f.bn", "--prior", "0"]
    result = cli(*words, "--column", "gender=Sex")
    assert result.code == 1 and "--map Sex:M=male Sex:F=female" in result.err
    assert "--map Ill:1=yes Ill:0=no Ill:-9=STATE" in cli(*words).err
    assert not (tmp_path / "f.bn").exists()
    words += ["--column", "gender=Sex", "--weight", "n of"]
    assert cli(*words, "--map", "1=yes", "0=no", "Sex:M=male", "f=female", "Ill:-9=?").code == 0
    firsts = [node.distribution.rows[0, 0] for node in bnet.load(tmp_path / "f.bn").nodes.values()]
    assert firsts == approx([3 / 4.5, 3 / 4, 1.5 / 4.5])
    assert "no node with a column has the state `ye`" in cli(*words, "--map", "1=ye").err


@pytest.mark.parametrize("weight", [-1, None, "many", math.inf])
def test_a_faulty_weight_is_named(example, weight):
    with pytest.raises(bnet.DataError, match=r"position 1.*`n` needs"):
        bnet.fit(example("coin"), {"Coin": ["fair"] * 2, "n": [1, weight]}, weight="n")


def test_a_netica_case_file(tmp_path):
    network = bnet.loads("node A (a, b) ~ uniform\nnode B (x, y) ~ uniform")
    text = "// ~->[CASE-1]->~\n\nIDnum NumCases  A  B\n1  3  a  x // seen\n\n2\t1\t#1\t*\n"
    (path := tmp_path / "c.cas").write_text(text)
    result = bnet.fit(network, path, prior=0)
    assert (result.cases, bnet.query(result.network)["A"]["a"]) == (4, approx(0.75))
    for line, message in (("3 1 {a, b} x", "no state `{a, b}`"), ("3 1 x", "has 3 cells")):
        path.write_text(text + line)
        with pytest.raises(bnet.DataError, match=f"{message}(?s:.*)c.cas:7"):
            bnet.fit(network, path)


def test_a_workbook(cli, networks, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("March")
    for row in ([], [None, "Results"], [None, "name", "Test"], [None, "Al", "positive"]):
        sheet.append(row)
    for row in ([None, "Bo"], [], [None, 7, "negative"], [None, "Cy", "#DIV/0!"]):
        sheet.append(row)
    sheet.merge_cells("C4:C5")
    book.save(path := tmp_path / "c.xlsx")
    words = ["score", networks / "screening.bn", path, "-t", "Condition"]
    result = cli(*words)
    rows = [line.split(",") for line in result.out.splitlines()[1:4]]
    assert [row[0] for row in rows] == ["Al", "Bo", "7"]
    assert [float(row[2]) for row in rows] == approx([POSITIVE, POSITIVE, NEGATIVE])
    assert "sheet `March`, row 8, column C, `Test` has no state `#DIV/0!`" in result.err
    book.copy_worksheet(sheet).title = "April"
    book.save(path)
    assert "--sheet" in cli(*words).err and "sheet `April`" in cli(*words, "--sheet", "april").err
    sheet["C7"] = '=IF(B7 > 5, "positive", "negative")'
    book.save(path)
    assert "row 7, column C, the value of a formula" in cli(*words, "--sheet", "March").err


def test_parquet(example, tmp_path):
    import pyarrow.parquet

    table = pyarrow.table({"id": ["=1+1", None], "Level": [6.5, None], "tags": [[1], []]})
    pyarrow.parquet.write_table(table, path := tmp_path / "c.parquet")
    pieces = []
    bnet.score_file(example("blood_marker"), path, pieces.append, "Condition")
    rows = [line.split(",") for line in "".join(pieces).splitlines()[1:]]
    assert [row[:3] for row in rows] == [["'=1+1", "6.5", "[1]"], ["", "", "[]"]]
    assert [float(row[3]) for row in rows] == approx([0.0508944636, 0.01])


@pytest.mark.parametrize("name", ["c.xlsx", "c.xls", "c.ods", "c.parquet"])
def test_a_damaged_file_is_refused(example, tmp_path, name):
    (tmp_path / name).write_text("Test\npositive\n")
    with pytest.raises(bnet.DataError, match="cannot be read"):
        bnet.fit(example("screening"), tmp_path / name)


def test_any_cells_pass_through_whole_in_blocks_of_any_size(example, tmp_path, monkeypatch):
    rng, network = np.random.default_rng(0), example("screening")
    letters = [*"aaaaaaaaaaaaaaaa é,;\t", '"', "\n", "\r\n"]
    for trial in range(24):
        monkeypatch.setattr(csv_file, "_CHARACTERS_AT_A_TIME", int(rng.integers(1, 200)))
        texts = ["x" + "".join(rng.choice(letters, rng.integers(4))) for _ in range(60)]
        rows = list(zip(texts, rng.choice(["positive", "negative", ""], 60).tolist()))
        with open(tmp_path / "c.csv", "w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter=",;\t"[trial % 3]).writerows([("name", "Test"), *rows])
        pieces = []
        bnet.score_file(network, tmp_path / "c.csv", pieces.append, "Condition")
        _, *found = csv.reader(io.StringIO("".join(pieces), newline=""))
        assert [tuple(row[:2]) for row in found] == rows
        chances = {"positive": POSITIVE, "negative": NEGATIVE, "": 0.01}
        assert [float(row[2]) for row in found] == approx([chances[test] for _, test in rows])


@pytest.mark.parametrize("kind", [object, "str", "string[python]", "string[pyarrow]", "category"])
def test_missing_cells_in_each_kind_of_pandas_column(pandas, kind):
    network = bnet.loads("node A (y, n) ~ ?")
    cells = pandas.Series(["n", "y", None, pandas.NA, float("nan"), "y", "n"], dtype=object)
    column = cells.astype(kind)
    for part, share in ((column[1:], 2 / 3), (pandas.concat([column, column[:2]]), 1 / 2)):
        fitted = bnet.fit(network, part.to_frame("A"), prior=0).network
        assert bnet.query(fitted)["A"]["y"] == approx(share)
    for part in (column[:0], column[2:5]):
        with pytest.raises(bnet.DataError, match="no cases"):
            bnet.fit(network, part.to_frame("A"))
