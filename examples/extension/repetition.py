from dataclasses import dataclass

import textgauge as tg


@dataclass(frozen=True, kw_only=True)
class Repetition(tg.RowMetric):
    """The share of the candidate's word n-grams that it has used before."""

    kind = "repetition"
    needs = ()
    scores = (tg.Score(higher_is_better=False),)

    order: int = tg.setting(2, "The length of an n-gram.", low=1)

    def measure(self, row: tg.Row) -> tg.Outcome:
        words = row.candidate.lower().split()
        grams = [tuple(words[i : i + self.order]) for i in range(len(words) - self.order + 1)]
        if not grams:
            return tg.Outcome(None, ("unscored: too few words",))
        return tg.Outcome((1 - len(set(grams)) / len(grams),))
