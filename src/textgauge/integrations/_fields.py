"""Which column holds which field, for tools that keep prompts and outputs apart from a test's other columns."""

from collections.abc import Mapping
from typing import Any

from textgauge.rows.column_names import ANSWER, field_of, find_column

# The brackets keep them apart from the test's own columns, which may be called `output` and `prompt` too.
_OUTPUT, _PROMPT = "[output]", "[prompt]"


def with_outputs(
    columns: Mapping[str, Any], prompts: Any, outputs: Any, fields: Mapping[str, str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The columns with the outputs and prompts among them, and the `fields` option that reads them."""
    names, added = list(columns), {_OUTPUT: outputs}
    found = {"candidate": _OUTPUT}
    if "question" not in map(field_of, fields):
        # A prompt wraps the question in instructions, which a judge is better without.
        found["question"] = find_column("question", names) or _PROMPT
        if found["question"] == _PROMPT:
            added[_PROMPT] = prompts
    # Beside a known output, an `answer` is not ambiguous.
    answer = find_column(ANSWER, names)
    if answer and answer not in fields.values() and "references" not in map(field_of, [*fields, *names]):
        found["references"] = answer
    return {**columns, **added}, {**found, **fields}
