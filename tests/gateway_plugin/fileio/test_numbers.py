import math
import subprocess
import sys

import pytest

from gateway_plugin.fileio.numbers import parse_number

WRITTEN = {
    0.5: ["0.5", "0,5", ",5", "0,500", "5e-1", "5,0E-1", "50%", "50 %", "$0.50", "０．５"],
    1.2: ["1.200", "1,2", "1,2000"],
    1200.5: ["1,200.5", "1.200,50", "1 200.5", "1\xa0200,500", "1\u202f200,5", "1200,500"],
    -1200000: ["-1,200,000", "-1.200.000", "-1 200 000", "-1,200,000.00"],
}


@pytest.mark.parametrize(("text", "number"), [(t, n) for n in WRITTEN for t in WRITTEN[n]])
def test_a_number_is_read_in_any_convention(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize("text", ["", " - ", "NA", "#N/A", "NaN", "null", "None"])
def test_a_missing_value_is_nan(text):
    assert math.isnan(parse_number(text))


@pytest.mark.parametrize("text", ["1,200", "-999,000", "$1,200"])
def test_a_comma_that_could_be_either_is_refused(text):
    with pytest.raises(ValueError, match="a decimal or a thousands comma"):
        parse_number(text)


@pytest.mark.parametrize(
    "text", ["1,2,3", "12.05.2024", "10.0.0.1", "1 2", "1,200 300", "inf", "1e999", "GPT-4", "$"]
)
def test_text_with_digits_in_it_is_no_number(text):
    with pytest.raises(ValueError, match="is not a number"):
        parse_number(text)


def test_the_server_starts_without_babel():
    check = "import sys, gateway_plugin.cli.serve; sys.exit('babel' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
