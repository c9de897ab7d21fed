import shutil
from types import SimpleNamespace

import pytest
from nltk.translate.meteor_score import meteor_score

import textgauge as tg
from textgauge.core.errors import ModelError, SettingsError

NO_SYNONYMS = SimpleNamespace(synsets=lambda word: [])


def nltk_rows(candidates, references, **settings):
    pairs = zip(candidates, references, strict=True)
    return [meteor_score(map(str.split, some), candidate.split(), **settings) for candidate, some in pairs]


@pytest.fixture
def small_wordnet(tmp_path, monkeypatch):
    """Three senses, in WordNet's own format."""
    folder = tmp_path / "wordnet"
    folder.mkdir()
    senses = {"noun": ["car", "auto", "motor_car"], "verb": ["buy", "get"], "adj": ["big(a)", "vast"], "adv": []}
    for part, names in senses.items():
        header = "  1 A licence stands here.\n"
        offset, letter = f"{len(header):08}", part[0]
        entries = [f"{name.partition('(')[0]} {letter} 1 1 @ 1 0 {offset}  \n" for name in names]
        sense = f"{offset} 00 {letter} {len(names):02x} {' '.join(f'{name} 0' for name in names)} 000 | a gloss\n"
        (folder / f"index.{part}").write_text(header + "".join(entries))
        (folder / f"data.{part}").write_text(header + sense)
        (folder / f"{part}.exc").write_text("bought buy\n" if part == "verb" else "")
    monkeypatch.setenv("WNSEARCHDIR", str(folder))
    return folder


def test_without_synonyms_it_matches_nltk(score, corpus):
    value, rows, warnings = score("meteor:synonyms=false,tokenize=none", *corpus)
    expected = nltk_rows(*corpus, wordnet=NO_SYNONYMS)
    assert rows == pytest.approx(expected, abs=1e-12)
    assert value == pytest.approx(sum(expected) / len(expected))
    assert not warnings
    assert score("meteor", ["we sat down"], ["we sat down"])[0] == pytest.approx(0.981, abs=5e-4)


def test_with_the_real_wordnet_it_matches_nltk(score, corpus, installed_wordnet, monkeypatch):
    if installed_wordnet is None or installed_wordnet.parent.name != "corpora":
        pytest.skip("needs NLTK's WordNet")
    monkeypatch.setenv("WNSEARCHDIR", str(installed_wordnet))
    candidates, references = [*corpus[0], "he began a big film"], [*corpus[1], ["he start a great movie"]]
    rows = score("meteor:tokenize=none", candidates, references)[1]
    assert rows == pytest.approx(nltk_rows(candidates, references), abs=1e-12)
    assert rows[-1] > nltk_rows(candidates[-1:], references[-1:], wordnet=NO_SYNONYMS)[0]


@pytest.mark.parametrize("zipped", [False, True])
def test_synonyms_match_through_base_forms(score, small_wordnet, monkeypatch, zipped):
    if zipped:
        monkeypatch.setenv("WNSEARCHDIR", shutil.make_archive(small_wordnet, "zip", small_wordnet.parent, "wordnet"))
    _, rows, warnings = score("meteor:tokenize=none", ["bought vast cars", "car"], ["get big auto", "motor_car"])
    assert rows == [pytest.approx(1 - 0.5 / 27), 0]
    assert not warnings


def test_an_absent_wordnet_never_changes_the_value_in_silence(small_wordnet, monkeypatch):
    signature = tg.score("car", "auto", "meteor").summary["scores"]["meteor"]["signature"]
    assert "synonyms=true" in signature

    other = shutil.copytree(small_wordnet, small_wordnet.with_name("other"))
    (other / "noun.exc").write_text("oxen ox\n")
    monkeypatch.setenv("WNSEARCHDIR", str(other))
    with pytest.raises(SettingsError, match="not be comparable"):
        tg.score("car", "auto", signature)

    monkeypatch.setenv("WNSEARCHDIR", str(other / "absent"))
    with pytest.raises(ModelError, match="Cannot read WordNet"):
        tg.score("car", "auto", "meteor")

    monkeypatch.delenv("WNSEARCHDIR")
    with pytest.raises(ModelError, match="wordnet-base"):
        tg.score("car", "auto", signature)
    summary = tg.score("car", "auto", "meteor").summary
    assert "synonyms=false" in summary["scores"]["meteor"]["signature"]
    assert any("used no synonyms" in warning for warning in summary["warnings"])


def test_raw_text_and_other_languages(score):
    assert score("meteor", ["Yes, we sat."], ["yes we sat"])[0] == pytest.approx(1 - 0.5 / 27)
    assert "English only" in score("meteor", ["ja"], ["ja"], lang="de")[2]
