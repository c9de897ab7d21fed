"""How a job reports its progress. `render.progress` shows it."""


class Observer:
    """Progress callbacks, which do nothing by default."""

    def warn(self, message: str) -> None:
        """Called with each of the summary's warnings, as soon as it is known."""

    def stage(self, message: str) -> None:
        """A stage of the work begins or ends."""

    def status(self, message: str) -> None:
        """How far the work is, where its total is unknown. It may be called often: most calls are not shown."""

    def begin(self, kept_rows: int, kept_characters: int) -> None:
        """Scoring starts, after the rows that an earlier attempt scored."""

    def advance(self, rows: int, characters: int) -> None:
        """That many more rows are scored."""

    def reading(self, done: int, total: int) -> None:
        """That many rows are prepared for training."""

    def step(self, done: int, total: int, loss: float) -> None:
        """That many training steps are done."""
