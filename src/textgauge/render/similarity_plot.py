from textgauge.render.plots import plot_similarities  # noqa: F401  MOVED
