"""Numbers and yes/no labels as people write them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textgauge.rows.values import as_number

READINGS = {
    1: [True, np.True_, "TRUE", "Yes", "Y", " pass ", "Passed", "correct", "👍", "👍🏽", "✔️", "thumbs_up", "100%"],
    0: [False, np.False_, "False", "no", "N", "FAIL", "incorrect", "👎", "thumbs-down", "0,0"],
    4.5: [4.5, np.float32(4.5), Decimal("4.5"), "4,5", " 4.5\u00a0", "+4.5", "45e-1", "４.５"],
    0.8: ["80%", "80 %", ".8", "0,800"],
    -3: ["-3", "\u22123", -3],
    1234.5: ["1,234.5", "1.234,5", "1\u202f234,5", "1234,500"],
    1234567: ["1,234,567", "1.234.567"],
    1.234: ["1.234"],
    None: [None, "", "  ", "-", "NA", "n/a", "NaN", float("nan"), pd.NA],
}


@pytest.mark.parametrize("expected", READINGS)
def test_cells_are_read_as_people_mean_them(expected):
    assert [as_number(cell) for cell in READINGS[expected]] == [expected] * len(READINGS[expected])


@pytest.mark.parametrize(
    "cell", ["#N/A", "maybe", "4/5", "1,234", "1_000", "1 2", "inf", "1e999", 10**400, [1], {}, "%"]
)
def test_anything_else_is_refused(cell):
    with pytest.raises(ValueError, match=r"Write|Give"):
        as_number(cell)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_printed_number_reads_back(number):
    assert as_number(repr(number)) == number
