import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lagwise import InputError
from lagwise.data.cells.numbers import parse_numbers

NAN = np.nan


def parse(texts, *marks):
    return parse_numbers(pl.Series(texts, dtype=pl.String), lambda row: f"Row {row}", *marks)


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "0,125", "1.234"], [1234.5, 0.125, 1234]),
        (["1 234,5", "1\u202f234\xa0567"], [1234.5, 1234567]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,200", "-$5", "$-6", "($7.50)", "$ (8)", "$ -"], [1200, -5, -6, -7.5, -8, 0]),
        (["12,5 €", "3-", "−4 EUR"], [12.5, -3, -4]),
        (["1,500원", "₩2,250", "３００元"], [1500, 2250, 300]),
        (["12.5%", "-3 %"], [12.5, -3]),
        (["987", "1,050", "2,345"], [987, 1050, 2345]),
        (["1,5E+03", "2,5e-1"], [1500, 0.25]),
        (["n/a", "NULL", "#N/A", "-", " ", None, "NaN", "2.5", "-inf"], [*[NAN] * 7, 2.5, -np.inf]),
        (["TRUE", "no", None], [1, 0, NAN]),
    ],
)
def test_spellings(texts, numbers):
    assert_array_equal(parse(texts), numbers)


@pytest.mark.parametrize(
    "text", ["12 kg", "1,23,4", "1.2.3", "1 2", "(5", "--5", "#REF!", "1/2", "5k", "$", "1-2", "10²"]
)
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match=r"Row 1: .* is not a number"):
        parse(["1.5", text])


def test_a_column_that_does_not_show_its_mark_follows_the_file_or_asks():
    for texts in (["1.234", "2.345"], ["1,234", "2,345"]):
        with pytest.raises(InputError, match="--decimal"):
            parse(texts)
    assert parse(["1.234"], None, "point") == parse(["1,234"], "comma", "point") == 1.234
    assert parse(["1,234"], None, "point") == parse(["1.234"], "comma") == 1234
    with pytest.raises(InputError, match="--decimal"):
        parse(["987", "1.050"], None, "point")
    with pytest.raises(InputError, match="Row 2: '3,5' is not a number with a decimal point"):
        parse(["1.5", "2.5", "3,5"])


def test_one_column_settles_another(load):
    panel = load("ds;y;price\n1;1.234;0,5\n2;2.345;0,75\n", regressors="price")
    assert panel.batch.values.tolist() == [1234, 2345]


@settings(deadline=None, derandomize=True, max_examples=150)
@given(
    st.lists(st.integers(-(10**9), 10**9) | st.integers(-2000, 2000), min_size=1, max_size=6),
    st.integers(0, 4),
    st.sampled_from([(",", "."), (".", ","), (" ", ","), ("", "."), ("", ","), ("'", ".")]),
    st.sampled_from(["{}", "{} €", "{}%"]),
    st.sampled_from(["-{}", "({})", "{}-"]),
)
def test_written_numbers_are_read_back_or_asked_about(integers, places, marks, unit, negative):
    numbers = [integer / 10**places for integer in integers]
    texts = [unit.format(f"{abs(x):,.{places}f}".translate({44: marks[0], 46: marks[1]})) for x in numbers]
    texts = [negative.format(text) if x < 0 else text for text, x in zip(texts, numbers)]
    try:
        assert parse(texts).tolist() == numbers
    except InputError as error:
        assert "--decimal" in str(error)
        assert parse(texts, "point" if marks[1] == "." else "comma").tolist() == numbers
