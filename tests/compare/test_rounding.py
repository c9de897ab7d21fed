"""A model's rounding, which depends on the batch, is not a change."""

import numpy as np
from support import SHORT_PAIRS, TINY

import textgauge as tg


def test_the_same_texts_pass_a_drop_of_nothing_and_one_changed_row_is_the_only_one_listed():
    candidates, references = map(list, zip(*SHORT_PAIRS, strict=True))
    metric = tg.BERTScore(model=TINY, layer=2)
    base, same = (tg.score(candidates, references, metric) for _ in range(2))
    noise = np.random.default_rng(0).normal(-1e-7, 1e-7, len(candidates))
    for values in (*same.statistics.values(), *(same[name][:, None] for name in same.names)):
        values.flags.writeable = True
        values += noise[:, None]
    assert tg.assert_no_regression(base, same).summary["comparisons"][0]["shift"]["same"] == len(candidates)

    changed = tg.score(["unrelated " * 40, *candidates[1:]], references, metric)
    entry = tg.compare(base, changed).summary["comparisons"][0]
    assert (entry["shift"]["worse"], entry["shift"]["better"], [row["id"] for row in entry["worst"]]) == (1, 0, ["1"])
