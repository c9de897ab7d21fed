"""`quality` where worker processes mark its pairs."""

from contextlib import closing

from support import sentences

import textgauge as tg
from textgauge.core.rows import STREAMING, Row
from textgauge.core.runtime import Runtime


def test_pairs_that_workers_mark_for_a_gpu_get_the_same_scores(eager_workers, leave_to_the_worker):
    references = sentences(40, words=(3, 6))
    candidates = ["Das Paket ist leider noch nicht bei uns angekommen.", "", *(f"{text} 12" for text in references[2:])]
    rows = [Row(id="", candidate=text, references=(other,)) for text, other in zip(candidates, references, strict=True)]
    with closing(tg.Quality().prepare(STREAMING, Runtime(device="cpu", precision="fp32"))) as scorer:

        def found():
            return [(outcome.statistics, outcome.notes) for outcome in scorer.start(rows)()]

        expected = found()
        assert "does not look like English" in expected[0][1][0]
        scorer._reader.leaves_cores_free = True
        assert found() == expected
        leave_to_the_worker()
        assert found() == expected
