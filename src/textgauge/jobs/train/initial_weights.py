from collections.abc import Sequence

from torch import Tensor

from textgauge.jobs.train.learner import Learner
from textgauge.jobs.train.learner import new_head as new_head  # MOVED
from textgauge.jobs.train.learner import trainable_base as trainable_base  # MOVED


def mark_embeddings(learner: Learner, in_second_text: Sequence[bool]) -> dict[str, Tensor]:
    return learner.mark_embeddings(in_second_text)
