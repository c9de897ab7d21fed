"""What jobs and edges call to show a result: as text, JSON, CSV, HTML or a plot."""

import io
import json
from pathlib import Path
from typing import Any, TextIO

from textgauge.render.blocks import Block, write_blocks
from textgauge.render.gates import gate_blocks


def _is(result: Any, kind: str) -> bool:
    return any(one.__name__ == kind for one in type(result).__mro__)


def blocks_of(result: Any) -> list[Block]:
    from textgauge.render import comparison, filtering, formats, monitoring

    if _is(result, "Result"):
        return list(formats.result_blocks(result.summary))
    if _is(result, "Filtering"):
        return list(filtering.cascade_blocks(result.summary))
    if _is(result, "Monitoring"):
        return list(monitoring.monitor_blocks(result.summary))
    return list(comparison.comparison_blocks(result.summary))


def write(result: Any, file: TextIO, format: str = "table") -> None:
    from textgauge.render import calibration, formats, reranking, training

    if format == "json":
        print(json.dumps(result.summary, indent=2, ensure_ascii=False), file=file)
    elif _is(result, "Explanation"):
        from textgauge.render.explanation_terminal import write_explanation

        write_explanation(result, file)
    elif _is(result, "Reranking"):
        reranking.WRITERS[format](result, file)
    elif _is(result, "Calibration"):
        calibration.write_table(result.summary, file)
    elif _is(result, "TrainingResult"):
        training.write_training(result.summary, result.folder, file, as_json=False)
    elif format != "table":
        formats.WRITERS[format](result, file)
    else:
        write_blocks([*blocks_of(result), *gate_blocks(result.summary)], file)


def write_gates(result: Any, file: TextIO) -> None:
    write_blocks(gate_blocks(result.summary), file)


def as_text(result: Any) -> str:
    write(result, text := io.StringIO())
    return text.getvalue().rstrip("\n")


def as_html(result: Any) -> str:
    import html

    return f"<pre>{html.escape(as_text(result))}</pre>"


def plot(result: Any) -> Any:
    raise NotImplementedError


def require_page_path(path: Path) -> None:
    from textgauge.render.pages.page import require_place

    require_place(path)


def write_page(result: Any, path: Path, *, name: str = "", overwrite: bool = False) -> Any:
    from textgauge.render.pages import calibration, comparison, monitor, page, run

    if _is(result, "Result"):
        made = run.run_page(name, result)
    elif _is(result, "Calibration"):
        scored, ratings = getattr(result, "_scored", None), getattr(result, "_ratings", None)
        made = calibration.calibration_page(name, result.summary, scored, ratings)
    elif _is(result, "Comparison"):
        made = comparison.comparison_page((result.summary, result._results, result._pairings))
    else:
        made = monitor.monitor_page(name, result)
    page.write_page(made, path, overwrite)
    return made
