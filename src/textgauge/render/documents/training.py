"""How good a trained model is on held-out rows, and how to use it."""

from textgauge.analysis.training import TrainingResult
from textgauge.core.spec import format_spec
from textgauge.core.spelling import option
from textgauge.render.document import Cell, Document, Note, Table
from textgauge.render.wording import Scale

_METRICS = {"judge": "judge", "rating": "quality", "facts": "facts"}


def document(training: TrainingResult) -> Document:
    manifest = training.summary
    held, advice = manifest["held_out"], []
    kind = "synthetic answers" if held.get("synthetic") else "rows"
    title = f"Held-out {held['measure']}, on {held['rows']:,} {kind} that took no part in training:"
    rows: list[list[Cell]] = [[name, Scale(3, 3).number(value)] for name, value in held["figures"].items()]
    if held.get("synthetic"):
        advice.append("Synthetic answers are easier than real ones. Label some real answers to learn how good it is.")
    if not held["helped"]:
        advice.append("Training did not help: the trained model is no better here than the one that you had.")
    settings = {"model": training.folder, "against": "source" if manifest.get("against") == "source" else None}
    advice.append(f"Use it with: {option('metrics', format_spec(_METRICS[manifest['task']], settings))}")
    return Document(blocks=[Table(title, ["", ""], rows)], closing=[Note(advice)])
