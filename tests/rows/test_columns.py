"""Other columns, given from Python."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from textgauge.core.errors import InputError
from textgauge.rows import from_sequences


@pytest.mark.parametrize("table", [dict, pd.DataFrame, lambda columns: pa.Table.from_pandas(pd.DataFrame(columns))])
def test_other_columns_keep_their_types(table):
    columns = {"ok": np.array([True, False]), "n": pd.array([3, None]), "tags": [["a"], []], "x": [0.5, np.nan]}
    assert [row.columns for row in from_sequences(["a", "b"], columns=table(columns))] == [
        {"ok": True, "n": 3, "tags": ["a"], "x": 0.5},
        {"ok": False, "n": None, "tags": [], "x": None},
    ]


@pytest.mark.parametrize(("columns", "words"), [({"n": [1]}, r"columns\['n'\] has 1"), (["n"], "Pass a dict")])
def test_other_columns_are_checked(columns, words):
    with pytest.raises(InputError, match=words):
        from_sequences(["a", "b"], columns=columns)
