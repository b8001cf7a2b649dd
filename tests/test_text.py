"""A count series is read the same however it was saved, or refused with its line. Never misread."""

import numpy as np
import pytest

from poissoncodec import formats
from poissoncodec.errors import LimitError, PmdlError
from poissoncodec.formats import text

COUNTS = [104, 0, 1250, 7, 7, 98]


def rows(template, values=COUNTS):
    return "".join(template.format(i=i + 1, n=n) + "\n" for i, n in enumerate(values))


DATED = rows("2024-01-0{i} 10:00,{n}")


@pytest.fixture
def read(tmp_path):
    def read(content, select=None):
        path = tmp_path / "series.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with formats.read([path], select) as source:
            return source

    return read


ORDINARY = {
    "plain": "time,value\n" + DATED,
    "no header": DATED,
    "one column": rows("{n}"),
    "one named column": "photon counts\n" + rows("{n}"),
    "numbered title": "Detector 1\n" + rows("{n}"),
    "title and numbered name": "Run 7\nChannel 12\n" + rows("{n}"),
    "one row": ",".join(map(str, COUNTS)),
    "windows": ("\ufefftime,value\n" + DATED).replace("\n", "\r\n"),
    "utf-16": ("time\tvalue\n" + DATED.replace(",", "\t")).encode("utf-16"),
    "latin-1": ("Zeit (\xb5s),Z\xe4hlrate\n" + DATED).encode("latin-1"),
    "channels": "channel,counts\n" + rows("{i},{n}"),
    "channels last": "counts,channel\n" + rows("{n},{i}"),
    "pandas series": ",0\n" + rows("{i},{n}"),
    "r": '"x"\n' + rows('"{i}" {n}'),
    "savetxt": "# time counts\n" + rows("{i}.5e-01 {n:.18e}"),
    "aligned": "  t   n\n" + rows("{i:3} \t{n:6}  "),
    "three decimals": rows("{n:.3f}"),
    "german": "Datum;Anzahl\n" + rows("0{i}.01.2024;{n},00"),
    "grouped": "day,n\n" + rows('2024-01-0{i},"{n:,}"'),
    "grouped alone": 'Report\n""\nn\n' + rows('"{n:,}"'),
    "swiss": "day;n\n" + rows("2024-01-0{i};{n:,}").replace(",", "'"),
    "title": "Run 12, north arm\n\ntime,value\n" + DATED,
    "settings": "Live time,300\nchannel,counts\n" + rows("{i},{n}"),
    "numbered name": "# run 7\ntime,Detector 1\n" + DATED,
    "units": "time,value\n,-\n" + DATED,
    "total": "time,value\n" + DATED + f"Total,{sum(COUNTS)}\n",
    "labels": "gene,umis\n" + rows("ab{i},{n}"),
    "notes": "time,value,note\n" + DATED.replace(",7\n", ',7,"a, b\nc"\n', 1),
    "rates beside": "t,n,rate\n" + rows("0.{i},{n},{n}.25"),
    "empty rows": "time,value,\n" + DATED.replace("\n", ",\n\n") + ",,\n",
}


@pytest.mark.parametrize("form", ORDINARY)
def test_ordinary_files_give_the_counts(read, form):
    source = read(ORDINARY[form])
    assert source.array.dtype == np.int64
    assert source.array.tolist() == COUNTS


FAULTY = {
    "fraction": ("t,n\n" + DATED.replace(",98", ",9.5"), "line 7, column n: '9.5' is not a whole"),
    "word in the first row": ("t,n\n" + DATED.replace(",104", ",about 104"), "line 2.*about 104"),
    "word in a lone column": ("n\nabout 3\n" + rows("{n}"), "line 2.*about 3"),
    "word at the very top": ("about 3\n" + rows("{n}"), "line 1.*about 3"),
    "header of pandas": ("0,1,2\n" + rows("{n},{n},3"), "line 1 could be a header"),
    "header of pandas, two columns": ("0,1\n" + rows("{i}{i},{n}"), "line 1 could be a header"),
    "header of pandas, one column": ("0\n" + rows("{i}0{n}"), "line 1 could be a header"),
    "header of pandas, decimals": ("0\n" + rows("{n}.0"), "line 1 could be a header"),
    "header of pandas, titled": ("Run,,\n0,1,2\n" + rows("{n},{n},3"), "line 2 could be a header"),
    "header of energies": ("10,20,30,40,50\n" + rows("{n},1,{n},3,4"), "line 1 could be a header"),
    "title of a bare number": ("2024\n" + rows("{n},{n},3"), "line 1.*1 fields"),
    "gap or empty row": ('Report\n""\n' + rows("{n}"), "line 2.*gap"),
    "spreadsheet error": ("#DIV/0!\n" + rows("{n}"), "line 1.*DIV"),
    "typo beside a channel": ("ch,n\n" + rows("{i},{n}").replace("98", "9B"), "line 7.*9B"),
    "thousands or fraction": (
        "t;n\n" + rows("0{i}.01.2024;{n}").replace("1250", "1.000"),
        "line 4.*thousands",
    ),
    "thousands in a grid": ("1.051;7;2\n988;3;9\n", "line 1.*thousands"),
    "unquoted thousands": ("t,n\n" + DATED.replace("1250", "1,250"), "line 4.*3 fields"),
    "unquoted in a lone column": (rows("{n:,}"), "line 3.*thousands"),
    "decimal commas alone": (rows("{n},0"), "several"),
    "footer": ("t,n\n" + DATED + "Summe,1466\n", "line 8"),
    "bare total": ("t,n\n" + DATED + ",1466\n", "line 8.*sum of the rows"),
    "open quote": ("t,n,note\n" + DATED.replace(",0\n", ',0,"oops\n'), "line 3.*quote"),
    "huge": (rows("{n}") + "1e999999999\n", "line 7.*64-bit"),
    "huge with a gap": (rows("{n}") + f"nan\n{2**53 + 1}\n", "line 8.*too large"),
    "empty counts": ("ch,n\n" + rows("{i},"), "no array that looks like counts"),
    "header only": ("t,n\n", "no rows"),
    "two count columns": ("t,a,b\n" + rows("0.{i},{n},{n}"), r"--select: table \(6x2 int64\), a .*, b "),
}


@pytest.mark.parametrize("form", FAULTY)
def test_faults_are_named(read, form):
    content, message = FAULTY[form]
    with pytest.raises(PmdlError, match=message):
        read(content)


@pytest.mark.parametrize("gap", ["", "NaN", "n/a", "#N/A"])
def test_a_gap_is_nan_in_its_own_place(read, gap):
    source = read("time,value\n" + DATED.replace(",104", f",{gap}"))
    np.testing.assert_array_equal(source.array, [np.nan, *COUNTS[1:]])


def test_columns_are_selected_by_name_or_number(read):
    content = "t,A,B\ns,ct,ct\n" + rows("0.{i},{n},1{i}{i}")
    assert read(content, "a").array.tolist() == read(content, "2").array.tolist() == COUNTS


def test_what_is_left_out_is_listed(read):
    source = read(ORDINARY["total"])
    assert (source.name, source.others) == ("value", ["time", "the totals on line 8"])


def test_a_bare_grid_is_an_image(read):
    assert read("1 0 4\n9 2 2\n0 0 7\n").array.tolist() == [[1, 0, 4], [9, 2, 2], [0, 0, 7]]


def test_a_grid_keeps_its_shape_below_a_title_and_around_a_gap(read):
    assert read("Run 7,,\n5,3,8\n2,9,4\n").array.tolist() == [[5, 3, 8], [2, 9, 4]]
    source = read("5,,3,8\n2,,9,4\n", "table")
    np.testing.assert_array_equal(source.array, [[5, np.nan, 3, 8], [2, np.nan, 9, 4]])


def test_a_doubtful_first_row_is_settled_as_the_message_says(read):
    assert read("#0,1,2\n5,3,8\n2,9,4\n", "table").array.tolist() == [[5, 3, 8], [2, 9, 4]]
    source = read("a,b,c\n0,1,2\n5,3,8\n", "table")
    assert (source.array.tolist(), source.others) == ([[0, 1, 2], [5, 3, 8]], [])
    assert read("0,2\n1,5\n2,3\n").array.tolist() == [2, 5, 3]


def test_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 20)
    with pytest.raises(LimitError):
        read(DATED)


def test_a_table_that_is_cut_within_its_last_row_is_not_padded(read):
    with pytest.raises(PmdlError, match=r"line 3 .* may be cut short"):
        read("5,7,1\n2,9,4\n3,3")
    np.testing.assert_array_equal(read("5,7,1\n2,9,4\n3,3,").array[-1], [3, 3, np.nan])
