"""The bases that make a result show itself. These are the only imports from `core` upwards, made on first use."""

from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Displayed:
    """A result that prints as the command's tables, and shows as HTML in a notebook. A dataclass needs repr=False."""

    def __repr__(self) -> str:
        from textgauge.render import results

        return results.as_text(self)

    def _repr_html_(self) -> str:
        from textgauge.render import results

        return results.as_html(self)


class Plotted(Displayed):
    """A result that also has charts."""

    def plot(self) -> "Figure":
        """Draw each score's value, change or agreement with its interval. It needs the extra `plot`."""
        from textgauge.render import results

        return cast("Figure", results.plot(self))
