import pytest
from hypothesis import given
from hypothesis import strategies as st

from textgauge.core.segments import sentence_spans, sentences, word_spans


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee paid $3.50 at 5 p.m. on Friday.", "No.", "She left!"],
        ['"Why?" he asked.', 'She said "Go."', "J. K. Rowling wrote it."],
        ["the team 's draw .", "it rained in the u.s. on monday ."],
        ["Gov . Brown paid 1 . 3 billion in 2015 .", "30 people left ."],
        ["1. Mix the flour.", "2. Bake it."],
        ["The U.S. grew in 2019.", "It fell by 5.", "Then it rose."],
        ["هل أنت بخير؟", "نعم."],
    ],
)
def test_sentences(expected):
    assert sentences(" ".join(expected)) == expected
    assert sentences("\r\n".join(expected)) == expected


def test_sentences_without_spaces():
    assert sentences("今天下雨了。他说：「好！」明天呢？") == ["今天下雨了。", "他说：「好！」", "明天呢？"]


def test_words():
    text = "Don't e-mail 5,000.50 बारिश, 下雨abc!"
    assert [text[a:b] for a, b in word_spans(text)] == ["Don't", "e-mail", "5,000.50", "बारिश", "下", "雨", "abc"]


@given(st.text(st.sampled_from("aB1 .!?\n。\"')")))
def test_sentences_leave_out_only_white_space(text):
    assert "".join("".join(text[a:b].split()) for a, b in sentence_spans(text)) == "".join(text.split())
