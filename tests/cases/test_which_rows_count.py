"""No case is dropped and none is invented: a row that is in doubt is named."""

import zipfile

import pyarrow
import pyarrow.parquet
import pytest
from pytest import approx

import bnet
from bnet.cases.sources import csv_file

pytestmark = pytest.mark.filterwarnings("ignore::bnet.Note")
MODEL = "node A (y, n) ~ ?\nnode W ~ normal(0, sd: 1)"
THREE = "id,A,W\n1,y,10\n2,n,12\n3,y,14\n"


@pytest.fixture
def fit(tmp_path):
    def run(text, model=MODEL, **options):
        (tmp_path / "c.csv").write_text(text)
        return bnet.fit(bnet.loads(model), tmp_path / "c.csv", **options)

    return run


@pytest.mark.parametrize("word", ["average", "total", "mean", "max"])
@pytest.mark.parametrize(
    "states", ["poor = 1, {} = 2, good = 3", "poor = 0..1, {} = 1..2, good = 2..3"]
)
def test_a_state_is_no_label(fit, word, states):
    model = f"node Rating ({states.format(word)}) ~ ?\nnode W ~ normal(0, sd: 1)"
    assert fit(f"Rating\npoor\ngood\n{word}\n", model).cases == 3
    assert fit(f"Rating,W\npoor,1\ngood,3\n{word},2\n", model).cases == 3


@pytest.mark.parametrize(
    "foot",
    ["Total,,36", "Avg,,12", "Sum of W,,36", ",Total,36", "Total,,36\nMean,,12\n,,", "```", "~~~"],
)
def test_what_is_plainly_no_case(fit, foot):
    result = fit(f"{THREE}{foot}\n")
    assert result.cases == 3 and bnet.query(result.network)["W"].mean == approx(12)


@pytest.mark.parametrize(
    "text",
    [
        *[THREE + foot for foot in (",,36", ",,12", "Total,,35", "Max,,14", "Médiane,,13")],
        THREE + "Source: the registry",
        THREE + "Total,y,36",
        THREE + "Total,y,40",
        "id,kind,W\n1,a,10\n2,b,12\n3,a,14\n6,Total,36",
        "name,W\nAl,10\nBo,12\nCy,14\nMax,12",
        "name,A,W\nAl,y,10\nBo,n,12\nCy,y,14\n合計,,36\n,,\n",
        "A,W\ny,10\nn,12\ny,15\n,12.33",
        "W\n10\n12\n14\n36",
    ],
)
def test_a_doubtful_row_is_named(fit, text):
    with pytest.raises(bnet.DataError, match=r"may be no case(?s:.*)c.csv:5(?s:.*)totals='skip'"):
        fit(text)
    assert (fit(text, totals="skip").cases, fit(text, totals="keep").cases) == (3, 4)


@pytest.mark.parametrize(
    "text",
    [
        THREE + "4,,36",
        THREE + ",y,36",
        "W\n10\n14\n12\n12",
        "A,W\ny,10\nn,12\ny,15\n,12",
        "kind,A,W\ntotal,y,1\npart,n,2\ntotal,y,7\npart,y,4",
        "name,A,W\nAl,y,10\nMax,,4\nMin,,1\nBo,n,2",
        "state,W\nRI,10\nSC,14\nSD,12\nTN,3",
        "id,quality,W\n1,good,10\n2,poor,14\n3,average,12\n4,good,5",
        "id,operation,W\nP8,partial,10\nP9,partial,14\nP10,total,24\nP11,total,5",
        "id,A,W\nP1,y,10\nP2,n,12\nP3,y,17\nP4,,13",
    ],
)
def test_cases_that_only_resemble_totals(fit, text):
    assert fit(text).cases == 4


@pytest.mark.parametrize(
    "text", [THREE + ",,36\n4,y,1\n", "A,W\ny,10\nn,12\ny,14\n,36\n,12\ny,1\n"]
)
def test_subtotals_without_labels(fit, text):
    with pytest.raises(bnet.DataError, match=r"adds up the rows above(?s:.*)c.csv:5"):
        fit(text)
    assert fit(text, totals="skip").cases == 4


@pytest.mark.parametrize("kind", ["dict", "arrow", "pandas", "polars", "parquet"])
@pytest.mark.parametrize("ids", [{}, {"id": ["P1", "P2", "P3", "All 3"]}])
@pytest.mark.parametrize("last", [39, 13])
def test_an_unlabelled_total_in_a_frame(tmp_path, kind, ids, last):
    cases = {**ids, "A": ["y", "n", "y", None], "W": [10, 12, 17, last]}
    if kind in ("pandas", "polars"):
        cases = pytest.importorskip(kind).DataFrame(cases)
    elif kind == "arrow":
        cases = pyarrow.table(cases)
    elif kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.table(cases), cases := tmp_path / "c.parquet")
    with pytest.raises(bnet.DataError, match="adds up the rows above"):
        bnet.fit(bnet.loads(MODEL), cases)
    fitted = bnet.fit(bnet.loads(MODEL), cases, totals="skip").network
    assert bnet.query(fitted)["W"].mean == approx(13)


@pytest.mark.parametrize("values", [[0, 10, 20, 30], [5, 5, 5, 5], [0, 0.1, 0.2, 0.3]])
def test_a_grid_holds_no_total(values):
    for cases in ({"W": values}, {"A": ["y", "n", "y", None], "W": values}):
        assert bnet.fit(bnet.loads(MODEL), cases).cases == 4


@pytest.mark.parametrize(
    "text",
    [
        "id,W\n1,10\n2,14\nMax,14\n3,1",
        "name,W\nAl,10\nBo,14\nMean,12\nSD,2.8\nCy,1",
        "name,W\nAl,10\nBo,14\nMax,14\nCy,1\nMax,1\nSource: the registry,",
        "year,site,W\n2020,a,10\n2020,b,14\n2020,Total,25\n2021,a,1",
    ],
)
def test_labels_that_could_be_names_or_have_ids(fit, text):
    with pytest.raises(bnet.DataError, match="has the label of a total"):
        fit(text)
    assert fit(text, totals="skip").cases == 3


def test_a_total_of_cases_that_include_a_max(fit):
    assert fit("name,W\nAl,10\nMax,12\nCy,17\nTotal,39").cases == 3


def test_a_sum_and_a_mean_without_labels(fit):
    text = "id,A,W\nP1,y,10\nP2,n,12\nP3,y,17\nAll 3,,39\nEach of 3,,13\n"
    assert fit(text, totals="skip").cases == 3


@pytest.mark.parametrize(
    "foot", ["Source: registry", "Taken from the registry,,", "\nConfidential", "* 2024,,\nmore,,"]
)
@pytest.mark.parametrize("ids", [("Al", "Bo", "Cy"), ("P1", "P2", "P3")])
def test_a_footnote_is_named(fit, ids, foot):
    text = "id,A,W\n{},y,10\n{},n,12\n{},y,17\n".format(*ids) + foot
    with pytest.raises(bnet.DataError, match="may be no case"):
        fit(text)
    assert fit(text, totals="skip").cases == 3


def test_a_last_case_may_have_no_findings(fit):
    assert fit("name,A,W\nAl,y,10\nBo,n,12\nMary Ann,,\n").cases == 3


@pytest.mark.parametrize("node", ["~ normal(0, sd: 1)", "bins (0, 50, inf) ~ ?"])
@pytest.mark.parametrize("row", ["Total,y,5050", "Mean,y,50.5"])
@pytest.mark.parametrize("kind", ["csv", "dict", "pandas", "polars"])
def test_a_subtotal_beside_a_state_among_many_rows(fit, node, row, kind):
    rows = [*[f"P{n},y,{n}" for n in range(1, 101)], row, "P101,n,7"]
    model = f"node A (y, n) ~ ?\nnode W {node}"
    if kind == "csv":
        assert fit("\n".join(["id,A,W", *rows]), model, totals="skip").cases == 101
        return
    cases = dict(zip(["id", "A", "W"], map(list, zip(*[row.split(",") for row in rows]))))
    cases = cases if kind == "dict" else pytest.importorskip(kind).DataFrame(cases)
    assert bnet.fit(bnet.loads(model), cases, totals="skip").cases == 101


def test_a_total_far_below_the_first_rows(fit, monkeypatch):
    monkeypatch.setattr(csv_file, "_CHARACTERS_AT_A_TIME", 100)
    rows = "".join(f"{n},y,{n}\n" for n in range(1, 101))
    assert fit(f"id,A,W\n{rows}Total,,5050\n").cases == 100


def test_the_commands_take_the_choice(cli, tmp_path):
    (model := tmp_path / "m.bn").write_text(MODEL.replace("?", "uniform"))
    (cases := tmp_path / "c.csv").write_text(THREE + ",,36\n")
    for words in (["fit", "-o", tmp_path / "f.bn"], ["score", "-t", "A"], ["validate", "-t", "A"]):
        assert cli(words[0], model, cases, *words[1:]).code == 1
        assert cli(words[0], model, cases, *words[1:], "--totals", "skip").code == 0


@pytest.mark.parametrize(
    "text",
    [
        'A,note\ny,ok\ny,"\nn,x\nn,"\ny,z\n',
        'note;A\nok;y\n";y\n";n\n',
        'A,note\ny,ok\ny,"5 wide\nn,x\nn,6"\n',
        'A,note\ny,ok\n,"\n,"\n',
        'p,q,A\nx,x,y\n",",n\n',
    ],
)
def test_quotes_that_swallow_cases(fit, text):
    with pytest.raises(bnet.DataError, match=r"a quote in this row(?s:.*)c.csv:3"):
        fit(text)


def test_notes_of_several_lines_and_written_dittos(fit):
    assert fit('A,note\ny,"seen, twice\nlater, once"\nn,""""\nn,""""\n').cases == 3


def save_ods(path, *rows):
    space = "urn:oasis:names:tc:opendocument:xmlns"
    body = "".join(row if row.startswith("<table:table-row") else ods_row(row) for row in rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f'<manifest xmlns="{space}:manifest:1.0"/>')
        archive.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{space}:office:1.0" '
            f'xmlns:table="{space}:table:1.0" xmlns:text="{space}:text:1.0" xmlns:calcext='
            '"urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0">'
            f'<office:body><office:spreadsheet><table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def ods_row(cells, times=1):
    return f'<table:table-row table:number-rows-repeated="{times}">{cells}</table:table-row>'


def ods_cell(text, more=""):
    kind = 'office:value-type="string"'
    return f"<table:table-cell {kind} {more}><text:p>{text}</text:p></table:table-cell>"


def test_merges_formulas_and_errors_of_an_ods_file(tmp_path):
    network = bnet.loads("node A (y, n) ~ ?\nnode B (y, n) given A ~ ?")
    gap, covered = (
        '<table:table-cell table:number-columns-repeated="2"/>',
        "<table:covered-table-cell/>",
    )
    head = ods_row(gap, 2), gap + ods_cell("A") + ods_cell("B")
    merged = gap + ods_cell("y", 'table:number-rows-spanned="4"') + ods_cell("n")
    rows = merged, ods_row(gap + covered + ods_cell("y"), 3), gap + ods_cell("n") * 2
    fitted = bnet.fit(network, save_ods(tmp_path / "c.ods", *head, *rows), prior=0).network
    assert fitted.nodes["B"].distribution.rows[:, 0] == approx([0.75, 0])
    error = 'table:formula="of:=1/0" office:string-value="" calcext:value-type="error"'
    for cell, message in (
        ('<table:table-cell table:formula="of:=1"/>', "the value of a formula"),
        (ods_cell("#DIV/0!", error), "`A` has no state `#DIV/0!`"),
    ):
        with pytest.raises(bnet.DataError, match=f"row 4, column C, {message}"):
            bnet.fit(network, save_ods(tmp_path / "c.ods", *head, gap + cell + ods_cell("y")))


def test_formulas_that_a_library_stored_as_zero(tmp_path):
    xlsxwriter = pytest.importorskip("xlsxwriter")

    def fit(write):
        with xlsxwriter.Workbook(tmp_path / "c.xlsx") as book:
            sheet = book.add_worksheet()
            for place, row in enumerate([["id", "W", "NumCases"], [1, 0, 1], [2, 4, 1]]):
                sheet.write_row(place, 0, row)
            write(sheet)
        return bnet.query(bnet.fit(bnet.loads(MODEL), tmp_path / "c.xlsx").network, "W")["W"].mean

    for write, place in (
        (lambda sheet: sheet.write("B3", "=2*3"), "row 3, column B"),
        (lambda sheet: sheet.write("C2", "=2*3"), "row 2, column C"),
        (lambda sheet: sheet.write_array_formula("A3:B3", "{=A2:B2+1}"), "row 3, column B"),
    ):
        with pytest.raises(bnet.DataError, match=f"{place}, .* never calculated"):
            fit(write)
    assert fit(lambda sheet: sheet.write("A3", "=1+1")) == approx(2)
    assert fit(lambda sheet: sheet.write_formula("B3", "=2*3", None, 6)) == approx(3)


@pytest.mark.parametrize("options", [{}, {"partition_on": ["A"]}])
def test_a_parquet_folder(tmp_path, options):
    cases = {"A": ["y", "y", "n"] * 8, "W": list(range(24))}
    frame = pytest.importorskip("dask.dataframe").from_dict(cases, 12)
    frame.to_parquet(folder := tmp_path / "cases", write_metadata_file=True, **options)
    result = bnet.fit(bnet.loads(MODEL), folder, prior=0)
    beliefs = bnet.query(result.network)
    assert (result.cases, beliefs["A"]["y"], beliefs["W"].mean) == approx((24, 2 / 3, 11.5))
    pieces = []
    bnet.score_file(result.network, folder, pieces.append, "A")
    rows = [line.split(",") for line in "".join(pieces).splitlines()]
    order = [int(row[rows[0].index("W")]) for row in rows[1:]]
    assert (sorted(order) if options else order) == cases["W"]
    pyarrow.parquet.write_table(pyarrow.table({"W": [1]}), folder / "zz.parquet")
    with pytest.raises(bnet.DataError, match="only some files"):
        bnet.fit(bnet.loads(MODEL), folder)


@pytest.mark.parametrize("kind", [pyarrow.binary(), pyarrow.large_binary(), pyarrow.binary(2)])
def test_text_stored_as_bytes(tmp_path, kind):
    network = bnet.loads("node A (é, no) ~ ?")
    table = pyarrow.table({"A": pyarrow.array(["é".encode(), b"no", b"no", None], kind)})
    pyarrow.parquet.write_table(table, path := tmp_path / "c.parquet")
    for cases in (path, table, table.to_pydict()):
        assert bnet.query(bnet.fit(network, cases, prior=0).network)["A"]["no"] == approx(2 / 3)
