"""Finding a final answer and comparing it exactly, with no model."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
import sympy

import textgauge as tg
from textgauge.metrics.judge.matching import Context
from textgauge.metrics.judge.rules import Text, decide, same_answers

RIGHT, WRONG, UNDECIDED = True, False, None
GASES = "Which are noble gases?\nA) neon\nB) oxygen\nC) argon\nD) 0.5"
CASES = [
    # Where the answer is.
    ("12", r"First $\boxed{7}$ apples. Adding the pears, we have $\boxed{12}$.", RIGHT),
    ("12", "I get 7.\n<answer>\n12\n</answer>", RIGHT),
    ("1/2", '```json\n{"reasoning": "say "4" \\( x \\)", "answer": "\\\\frac{1}{2}"}\n```', RIGHT),
    ("(1, 2), (3, 4)", '{"answer": [[3, 4], [1, 2]]}', RIGHT),
    ("x = 2, y = 3", '{"final_answer": {"y": 3, "x": 2}, "confidence": 1}', RIGHT),
    ("5", "**Final Answer**\n\n\\[ 5 \\]", RIGHT),
    ("5", "Of the 8 boxes, 3 are empty. That leaves **5** boxes.", RIGHT),
    ("1234.5", "Wir rechnen 2 mal 617,25. Die Antwort lautet 1.234,5.", RIGHT),
    ("42", "6 x 7. La réponse finale est 43.", WRONG),
    ("42", "6かける7。答えは42です。", RIGHT),
    ("3, -3", r"So $x = \boxed{3}$ or $x = \boxed{-3}$.", RIGHT),
    ("5", "The answer is 5.\n\nQuestion: And 2 + 7?\nAnswer: 9", RIGHT),
    ("5", r"\boxed{6}. Wait, that is off by one. The answer is 5.", RIGHT),
    ("5", "The answer is 5. Wait, that is wrong. It is 6.", UNDECIDED),
    ("5", "A common answer is 5. It is really 6.", UNDECIDED),
    ("5", "The answer is greater than 5.", UNDECIDED),
    ("5", "The answer is 5 or 6.", WRONG),
    ("5", "Maybe 5. Wait, let me see. Hmm, perhaps not. " * 40 + "So the sum of the", WRONG),
    ("No", "I don't have enough information.", WRONG),
    ("Unanswerable", "Sorry, I cannot answer that.", RIGHT),
    ("2 * 6 = 12 pens.\nSo there are 12 + 3 = 15 pens.", "15", RIGHT),
    # Numbers.
    (r"\frac{3}{4}", "0.75", RIGHT),
    ("-8", "8", WRONG),
    ("10", "100", WRONG),
    (r"25\%", r"\frac14", RIGHT),
    ("0.35", "35", WRONG),
    ("$2.3 billion", "$2,300 million", RIGHT),
    ("$2.3 billion", "$2.3 million", WRONG),
    ("3.5", "3,5", RIGHT),
    ("1234", "1.234", WRONG),
    ("3.14", "3.14159", RIGHT),
    ("3.14", "3.15", WRONG),
    ("5", "5.4", WRONG),
    ("0.2", "1/6", WRONG),
    ("21", "twenty-one", RIGHT),
    ("2^{300}", "2^{300} + 1", WRONG),
    ("$1577.00", "In 2018 it was $1.577 billion.", RIGHT, "What was the 2018 revenue, in USD millions?"),
    ("5", "It was 5 million.", WRONG, "How many were sold?"),
    ("-3.7%", "Sales fell by 3.7%.", UNDECIDED),
    # Quantities, dates and times.
    ("1.5 km", "1500 m", RIGHT),
    ("100 °C", "212 °F", RIGHT),
    (r"3 \times 10^{-4} \text{ cm}", "3 µm", RIGHT),
    ("5 mW", "5 MW", WRONG),
    ("5 m", "5 ms", WRONG),
    ("1 hour", "61 minutes", WRONG),
    ("150 minutes", "2 hours and 30 minutes", RIGHT),
    ("1.5", "90 minutes", RIGHT, "How many hours does it take?"),
    ("9 March 1932", "9 de marzo de 1932", RIGHT),
    ("4 July 2021", "It was signed on June 4, 2021.", WRONG),
    ("2:30 PM", "14:30", RIGHT),
    # Formulas, and what they are gathered in.
    (r"\frac{\sqrt{2}}{2}", "1/sqrt(2)", RIGHT),
    ("5", "2(3)", WRONG),
    ("2", "2x", UNDECIDED),
    ("|x|", "x", WRONG),
    ("d' - d", "0", UNDECIDED),
    (r"30^\circ", r"\pi/6", RIGHT),
    (r"\sin 30^\circ", "0.5", RIGHT),
    (r"\frac{n(n+1)}{2}", r"\binom{n+1}{2}", RIGHT),
    ("y = 2x + 1", "2x - y + 1 = 0", RIGHT),
    ("y = 2x + 1", "y = 2x - 1", WRONG),
    (r"\sqrt{\frac{k}{E - kx^2}}", r"\frac{\sqrt{k}}{\sqrt{E - kx^2}}", RIGHT),
    (r"\frac{B \pi a^2}{R}", r"\pi a^2 B_0 / R", RIGHT),
    ("m_1 g h", "m_2 g h", UNDECIDED),
    ("m g h", "M g h / 2", WRONG),
    ("CO2", "C2O", UNDECIDED),
    ("1947", "1946-47", UNDECIDED),
    ("(0, 1]", "[0, 1)", WRONG),
    (r"(-\infty, -1) \cup [2, +\infty)", r"x \geq 2 \text{ or } x < -1", RIGHT),
    ("2, 3, 5, 7", "2, 3, 5, 7, 9", WRONG),
    (r"\{1, 2, 3\}", "3, 2 and 1", RIGHT),
    ("1, 2, 3", "3, 2, 1", WRONG, "Sort these numbers."),
    (r"1 \pm \sqrt{2}", "1 - √2, 1 + √2", RIGHT),
    ("(1, 2)", "y = 2, x = 1", RIGHT),
    ("a = 1, b = 2", "a = 2, b = 1", WRONG),
    ("(1, 2), (3, 4)", "x = 3, y = 4 or x = 1, y = 2", RIGHT),
    (r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}", "[[1, 2], [3, 4]]", RIGHT),
    ("Paris, France", "Paris", UNDECIDED),
    # Options, and yes or no.
    ("AC", "The answer is C and A.", RIGHT, GASES),
    ("A, C", "A", WRONG, GASES),
    ("A", "A or C", WRONG, GASES),
    ("D", r"\boxed{\frac{1}{2}}", RIGHT, GASES),
    ("C) argon", "Argon", RIGHT, GASES),
    ("False", "No, they do not.", RIGHT),
    ("No, it opened in 1945.", "No, it opened in 1950.", UNDECIDED),
]


def verdict(reference, candidate, question=""):
    ruling = decide(Text(candidate, question), Text(reference, question, is_reference=True), Context(question))
    return ruling and ruling.comparison.agrees


def test_a_rule_is_right_or_abstains():
    assert [case for case in CASES if verdict(*case[:2], *case[3:]) != case[2]] == []


def test_formulas_agree_exactly_when_sympy_says_so():
    chance, (x, y) = random.Random(0), sympy.symbols("x y", positive=True)
    for _ in range(25):
        a, b, c = (chance.randint(1, 9) for _ in range(3))
        first = chance.choice([(a * x + b * y) ** 2 / c, (x + a) * (y - b) / (x + c), sympy.sqrt(a * x) * (y + b)])
        second = sympy.expand(first) + chance.choice([0, x / 1000])
        written = chance.choice([sympy.latex, str])(second)
        assert verdict(sympy.latex(first), rf"\boxed{{{written}}}") == (sympy.cancel(first - second) == 0), written


def test_a_number_is_the_same_however_it_is_written():
    chance = random.Random(0)
    for _ in range(200):
        n = chance.randint(-(10**7), 10**7)
        share = Fraction(n, 8)
        forms = [f"{n / 8:,.3f}", f"{n / 8:.12e}", str(share), rf"$\dfrac{{{n}}}{{8}}$", f"{n * 12.5:.1f}%"]
        assert verdict(str(share), chance.choice(forms)) is True
        assert verdict(str(n), f"{n + chance.choice([-1, 1]):,}") is False


def test_any_text_gets_an_answer_without_an_error():
    chance = random.Random(0)
    pieces = [*"0159.,:;$%(){}[]=<>-+/^_| \n", *r"\frac \boxed{ \text{ km x or A Answer: ** ½ ² π ٣ e million".split()]
    for _ in range(400):
        reference, candidate = ("".join(chance.choices(pieces, k=chance.randint(1, 7))) for _ in range(2))
        assert verdict(reference, candidate, chance.choice(["", GASES])) in (True, False, None)
        assert verdict(reference, reference) is True


def test_no_text_runs_as_code_or_hangs_a_thread(tmp_path):
    heavy = ["9^{9^{9^9}}", "(10^{10})!", r"\binom{10^9}{10^8}", "1e999999999", "(" * 190 + "1+1" + ")" * 190]
    heavy += [r"\boxed{" * 5000, "1" * 100_000, f"__import__('pathlib').Path('{tmp_path}/x').touch()"]
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(lambda text: verdict("5", text), heavy))
    assert [*tmp_path.iterdir()] == []
    assert verdict("5", r"\sqrt{25}") is True


def test_work_past_the_limit_is_ended_and_the_next_row_is_unharmed():
    from textgauge.metrics.judge.bounded import bounded

    assert bounded("formulas.value", r"\binom{99999999}{44444444}") is None
    assert bounded("formulas.value", "2^{5}") == "32"


def test_the_tolerance_is_relative_and_replaces_the_default():
    candidates, references = ["101", "103", "9.85 m/s"], ["100", "100", "9.81 m/s"]
    found = [list(tg.score(candidates, references, tg.Judge(tolerance=t))["judge"]) for t in (None, 0.02, 0)]
    assert found == [[0, 0, 1], [1, 0, 1], [0, 0, 0]]


def test_each_verdict_says_what_was_found_and_what_differed():
    result = tg.score([r"So $\boxed{[0, 1)}$.", "Answer: 2, 3, 9", ""], ["(0, 1]", "2, 3, 5", "1"], "judge")
    assert result.reasons["judge"] == [
        'Found "[0, 1)" in a box. Compared as intervals, it differs from "(0, 1]": the ends are [), not (].',
        'Found "2, 3, 9" after "Answer:". Compared as sets, it differs from "2, 3, 5": it lacks "5" and it adds "9".',
        "No final answer: the candidate is empty.",
    ]


@pytest.mark.parametrize("references", [["7", "8"], ["8", "seven"]])
def test_any_reference_may_agree(references):
    assert tg.score(["7"], [references], "judge")["judge"][0] == 1


def test_rows_that_rules_decide_load_no_model_and_no_library():
    program = (
        "import sys, textgauge as tg; print(tg.score(['Answer: 0.75', 'No.'], ['3/4', 'yes'], 'judge')['judge']);"
        "print({'torch', 'tokenizers', 'sympy', 'pint', 'dateparser'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split("\n")[:2] == ["[1. 0.]", "set()"]


def test_samples_are_grouped_by_their_final_answers():
    samples = [r"\boxed{\frac12}", "Answer: 3", "Half of 1. The answer is 0.5.", "", "I don't know.", "0.51", "3"]
    assert same_answers(samples, "What is x?") == [0, 1, 0, None, None, 5, 1]
