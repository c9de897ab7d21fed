import csv
import json
from pathlib import Path

import numpy as np
import pytest

import textgauge as tg

ROWS = 40
# Both rise with the row's number, but b ranks the row 30 last, and the row 20 has no a.
A = [None if row == 20 else row for row in range(ROWS)]
B = [100 if row == 30 else ROWS - row for row in range(ROWS)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review") / "run"
    texts, metrics = (
        [f"text {'a' * row}" for row in range(ROWS)],
        ["column:name=a", "column:name=b,lower_is_better=yes"],
    )
    columns = {"a": A, "b": B, "Rating": range(ROWS), "topic": ["x", "y"] * 20}
    tg.score(texts, texts[-1:] * ROWS, metrics, ids=range(ROWS), columns=columns, out=folder)
    return folder


@pytest.fixture
def sheet(command, run):
    def write(flags, name="sheet.csv"):
        done = command("review", run, "--out", name, *flags.split())
        assert done.status == 0, done.err
        with Path(name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return write


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--top 2 --pick lowest --score a", {"0": "lowest a", "1": "lowest a"}),
        ("--top 2 --pick lowest --score b", {"30": "highest b", "0": "highest b"}),
        ("--top 2 --pick threshold --threshold a=20.1", {"21": "near the threshold a=20.1", "19": "near the"}),
        ("--top 1 --pick threshold --score b --threshold 35", {"5": "near the threshold b=35"}),
        ("--top 1 --pick disagree", {"30": "metrics disagree: a puts it above 76% of rows, b puts it above 1%"}),
        ("--top 5 --pick unscored", {"20": "unscored by a"}),
        ("--top 4 --threshold a=10", {"20": "unscored", "0": "lowest a", "10": "near", "30": "metrics disagree"}),
    ],
)
def test_picks_and_their_reasons(sheet, flags, expected):
    rows = sheet(f"{flags} --random 0")
    assert [row["id"] for row in rows] == list(expected)
    assert all(row["reason"].startswith(expected[row["id"]]) for row in rows)
    assert {(row["rating"], row["sample"]) for row in rows} == {("", "picked")}
    assert all(row["original.Rating"] == row["id"] and row["topic"] for row in rows)


def test_the_sample_depends_on_the_seed_and_not_on_the_picks(sheet):
    flags = ["--top 0", "--top 30", "--top 0 --seed 1"]
    sheets = [sheet(f"{some} --random 10", f"{number}.csv") for number, some in enumerate(flags)]
    alone, with_picks, other = ({row["id"] for row in rows if row["sample"] == "random"} for rows in sheets)
    assert alone == with_picks != other
    assert len(alone) == 10
    assert len(sheets[1]) == len({row["id"] for row in sheets[1]})
    assert len(sheet("--top 99")) == ROWS


def test_every_row_is_as_likely_to_be_sampled_whether_picked_or_not():
    scored = tg.score(list(map(str, range(10))), metrics="column:name=a", columns={"a": range(10)})
    drawn = np.zeros(10)
    for seed in range(400):
        for row in tg.review(scored, top=5, random=3, seed=seed).records:
            drawn[int(row["candidate"])] += row["sample"] == "random"
    assert drawn / 400 == pytest.approx([0.3] * 10, abs=0.07)


def test_calibrate_reads_the_sheet_as_a_european_excel_saves_it(sheet, command):
    rows = [row | {"rating": f"{row['id']},5"} for row in sheet("--top 10 --random 15")]
    with Path("sheet.csv").open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    done = command(*"calibrate sheet.csv -m chrf --human rating --by sample --format json".split())
    sample = json.loads(done.out)["by"]["sample"]["random"]
    expected = np.mean([int(row["id"]) + 0.5 for row in rows if row["sample"] == "random"])
    assert (sample["rows"], sample["human"]["value"]) == (15, pytest.approx(expected))
    assert "differs" not in done.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out kept.csv", "was not written by"),
        ("--out sheet.txt", ".csv or .xlsx"),
        ("--pick threshold", "needs a threshold"),
        ("--pick disagree --score a", "needs two scores"),
        ("--pick lowest --threshold a=1", "no effect"),
        ("--threshold 1", "could be for a or b"),
        ("--threshold a=nan", "Give a number"),
        ("--score c", "no such score"),
        ("--top 0", "No row"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(command, run, flags, message):
    Path("kept.csv").write_text("ratings")
    done = command("review", run, "--out", "sheet.csv", *flags.split())
    assert done.status == 2
    assert message in done.err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept.csv", "ratings")]
