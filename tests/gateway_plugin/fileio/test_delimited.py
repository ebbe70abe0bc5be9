import pytest

from gateway_plugin.fileio.delimited import parse_table

TABLES = {
    "one column with a semicolon": ("q\na;b\nc\nd\n", [{"q": "a;b"}, {"q": "c"}, {"q": "d"}]),
    "one column with a tab": ("```csv\nq\na\tb\n```\n", [{"q": "a\tb"}]),
    "commas in title and text": ("Results, May\n\nq;a\nx;y, z\n", [{"q": "x", "a": "y, z"}]),
    "apostrophes are no quotes": ("q;a\n'x', 'y';0,5\n", [{"q": "'x', 'y'", "a": "0,5"}]),
    "a backslash is no escape": ('q,a\n"C:\\",1\n', [{"q": "C:\\", "a": "1"}]),
    "more decimal commas than tabs": ("Run\na\tb\n1,00\t0,00\n", [{"a": "1,00", "b": "0,00"}]),
    "excel's separator line": ("sep=\t\na\tb\n1\t0\n", [{"a": "1", "b": "0"}]),
    "line breaks in a cell": (
        'q\ta\n"x, y\nz, w\nu, v"\t1\n',
        [{"q": "x, y\nz, w\nu, v", "a": "1"}],
    ),
    "a huge cell": (f"q\ta\n{'x, y;' * 40_000}\t1\n", [{"q": "x, y;" * 40_000, "a": "1"}]),
    "an index and empty columns": (",a,,b,\n0,1,,2,\n", [{"": "0", "a": "1", "b": "2"}]),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_separator_and_the_header_are_found(name):
    text, rows = TABLES[name]
    assert [row for _, row in parse_table(text, "a.csv")] == rows
