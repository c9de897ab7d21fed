import json
import random

import pytest

WORDS = "parcel refund invoice card address courier warehouse locker voucher account password receipt".split()


@pytest.fixture
def stored(command, tmp_path):
    """Score rows into a run of this name."""

    def store(name, rows, *flags):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        done = command("score", f"{name}.jsonl", "--out", name, "--threads", 1, *(flags or ("-m", "chrf")))
        assert done.status == 0, done.err
        return name

    return store


@pytest.fixture
def answers():
    """Rows whose candidates lack up to `loss` of their references' eight words. `loss` may depend on the topic."""

    def make(count, loss):
        texts, losses = random.Random(0), random.Random(1)
        rows = []
        for number in range(count):
            words, topic = texts.sample(WORDS, 8), ("billing", "delivery")[number % 2]
            kept = 8 - losses.randint(0, loss[topic] if isinstance(loss, dict) else loss)
            row = {"id": f"r{number}", "candidate": " ".join(words[:kept]), "reference": " ".join(words)}
            rows.append(row | {"topic": topic, "stars": kept, "good": "yes" if kept > 5 else "no"})
        return rows

    return make


@pytest.fixture
def awkward():
    """Texts that a page or a spreadsheet could take for something else."""
    return [
        "<script>document.title = 'ran'</script>",
        "</script><img src=x onerror=\"document.title = 'ran'\">",
        "=SUM(A1)",
        'a | b, "c"\nd',
        "<!-- </style> &amp; {{ 7 * 7 }} script-src 'none'",
        "שלום עולם, 12 مرحبا",
    ]
