"""Comparing two short answers by their type. Each rule decides only if it has read both whole."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import permutations

import regex

from textgauge.metrics.judge.amounts import ROUGHLY, read_amount
from textgauge.metrics.judge.bounded import bounded, check_time
from textgauge.metrics.judge.collection import EQUALS, INEQUALITY, Collection, names_in, read_collection
from textgauge.metrics.judge.latex import SUBSCRIPT, Formula, read_formula
from textgauge.metrics.judge.matching import AnswerMatch, Context, quoted
from textgauge.metrics.judge.notation import FUNCTIONS, bare, compiled, split
from textgauge.metrics.judge.numeric import compare_numbers
from textgauge.metrics.judge.times import DATE, compare_dates, compare_times

_LONGEST, _DEEPEST, _MOST_UNMATCHED, _MOST_SIDES = 4000, 6, 8, 3
_MOST_RENAMED = 3
_WORDS = regex.compile(rf"(?!.*\b(?:and|or|{FUNCTIONS})\b)(?=.*\p{{L}}{{4}})[\p{{L}} .'-]+")
_WORD, _WORDS_OF_A_NAME = regex.compile(r"(?<![\\\w])\p{L}{2,}"), 3
_OPTION_LETTER = regex.compile(r"^\(?[A-E]\) (?=[-\d\\$])(?!.*\b[A-E]\))")
_BARE_NUMBER = regex.compile(r"-?[\d./]+")
_FUNCTION = regex.compile(r"[^-+(]+\([^-+]*\)")
_PHRASE = regex.compile(r"(?=.*\p{L}{3})[\p{L}\p{M} ,.'-]+")
_SLIGHT = regex.compile(r"^the |(?<=\w\w)-(?=\w\w)|\.")
_SPACING = regex.compile(r"(?<!\d)\s+|\s+(?!\d)|(?<=\^)\{(\w)\}|(?<=\p{L})_(?:\{(\w+)\})?")
_ASKS_FOR_ORDER = regex.compile(
    r"(?i)\b(?:sort(?:ed)?\b(?! of)|arrange (?:the|them)\b|rank\b|reverse\b|(?<!any )order\b(?! (?:does|is not|to|of))"
    r"|ascending|descending|respectively)"
)
_ASKS_FOR_PAIR = regex.compile(r"(?i)\b(?:point|pair|coordinate|vector|list)")
_ASKS_FOR_ALL = regex.compile(r"(?i)\b(?:all|list|every|both|two|three|four|five|six|seven)\b")
# What may follow a value without changing it: a gloss, or the range of a letter.
_ASIDE = regex.compile(
    rf"""(?<=\d[^()]{{0,12}})\ \((?!.*\b(?:not|or|but|if|only|{FUNCTIONS})\b)
        (?:{ROUGHLY}|[\d.]+%|[^()]*(?<![\\a-z])[a-z]{{3}})[^()]*\)$
    |(?:,?\ (?:for|where)\ (?:all\ |every\ |any\ |some\ )?|,\ ?|\ ?\()
        [a-z]\ ?\\in\ ?(?:\\mathbb\ ?)?\{{?[RZN]\}}?\)?$
    |,?\ for\ (?:all|every|any)\ (?:real\ )?(?:numbers?\ )?[a-z]$""",
    regex.VERBOSE,
)
# Notation that people mean in two ways: log without a base, 1/2x, and a comma between digits in a formula.
_OTHER_READINGS = [
    (regex.compile(r"\\?\blog(?![a-z_\d])"), r"\\ln"),
    (regex.compile(r"(?<=/\d+) ?(?=[a-zA-Z]\b|[(√π]|\\?(?:pi|sqrt))"), r" \\cdot "),
    (regex.compile(r"(?<=\d),(?=\d{3}(?:,\d{3})*(?: ?[/}π\\]|$(?<=/[\d, ]+)))"), ""),
]
_IN_A_BASE = regex.compile(r"\(?(?P<digits>\d[\dA-F]*)\)?(?:_\{?(?P<base>\d+)\}?)?")
_BOUNDS_AN_INTEGER = regex.compile(rf"\b[kmn] ?(?:{INEQUALITY})|(?:{INEQUALITY}) ?[kmn]\b")
_INFINITY = regex.compile(r"(?i)\+? ?(?:\\infty|\binfinity\b|\binf\b)")
_REALS = regex.compile(r"(?i)\\mathbb ?\{?R\}?|all real numbers")
_NOTHING = regex.compile(r"(?i)\\emptyset|\\?\{ ?\\?\}|\[\]|(?:the )?empty set|no (?:real )?solutions?")


def compare(answer: str, reference: str, context: Context, depth: int = 0) -> AnswerMatch | None:
    """Compare two tidy answers. None where no rule can tell."""
    if max(len(answer), len(reference)) > _LONGEST or depth > _DEEPEST:
        return None
    answer, reference = _normalised(answer), _normalised(reference)
    if not (answer and reference):
        return None
    if text_key(answer) == text_key(reference):
        return AnswerMatch(True, "text")
    if _is_name(answer) or _is_name(reference):
        return None
    check_time()
    if "_" in answer + reference:
        said_in_base, wanted_in_base = _IN_A_BASE.fullmatch(answer), _IN_A_BASE.fullmatch(reference)
        if said_in_base and wanted_in_base:
            one_omits_its_base = not (said_in_base["base"] and wanted_in_base["base"])
            same_digits = said_in_base["digits"] == wanted_in_base["digits"]
            return AnswerMatch(True, "numbers") if same_digits and one_omits_its_base else None
    for pattern, replacement in _OTHER_READINGS:
        if pattern.search(answer) or pattern.search(reference):
            other = compare(pattern.sub(replacement, answer), pattern.sub(replacement, reference), context, depth + 1)
            if other and other.agrees:
                return other
    found = compare_dates(answer, reference) or compare_times(answer, reference, context)
    found = found or compare_numbers(answer, reference, context)
    # "3,5" is a number or a list.
    if found and (found.agrees or found.kind != "numbers" or "," not in answer or "," not in reference):
        return found
    said, wanted = read_collection(answer), read_collection(reference)
    if said.is_several or wanted.is_several:
        found = _compare_collections(said, wanted, context, depth + 1) or found
        # For a whole number, n > 2 is n >= 3.
        return None if found and not found.agrees and _BOUNDS_AN_INTEGER.search(f"{answer} {reference}") else found
    return found or _compare_relations(answer, reference, context, depth + 1) or _compare_formulas(answer, reference)


@lru_cache(maxsize=1024)
def _is_name(text: str) -> bool:
    """Whether it is words alone, and neither a list nor a number."""
    return bool(_WORDS.fullmatch(text)) and not read_amount(text)


@lru_cache(maxsize=1024)
def text_key(text: str) -> str:
    """What is left of an answer without spacing, and for words without case, hyphens or an opening article."""
    if _PHRASE.fullmatch(text):
        text = _SLIGHT.sub(" ", text.casefold())
    return str(_SPACING.sub(r"\1\2", text))


@lru_cache(maxsize=1024)
def _normalised(text: str) -> str:
    """The answer without an option's letter or an aside, and with one spelling for infinity and the special sets."""
    text = _OPTION_LETTER.sub("", bare(text))
    if text.endswith(")") or " for " in text or r"\in" in text:
        text = bare(_ASIDE.sub("", compiled(r" \((or [^()]*)\)$").sub(r" \1", text)))
    text = _INFINITY.sub(r"\\infty", text) if "inf" in text.lower() else text
    if _REALS.fullmatch(text):
        return r"(-\infty, \infty)"
    return r"\emptyset" if _NOTHING.fullmatch(text) else text


def _compare_collections(said: Collection, wanted: Collection, context: Context, depth: int) -> AnswerMatch | None:
    if named := _without_name(said):
        return _compare_collections(named, wanted, context, depth)
    if named := _without_name(wanted):
        return _compare_collections(said, named, context, depth)
    # One tuple or interval, against a list of such, is a list of one.
    if said.is_sequence and not wanted.is_sequence and wanted.holds_brackets:
        said = Collection([said.written])
    elif wanted.is_sequence and not said.is_sequence and said.holds_brackets:
        wanted = Collection([wanted.written])
    brackets = {said.brackets, wanted.brackets}
    any_sequence = said.is_sequence or wanted.is_sequence
    ordered = any_sequence or ("{}" not in brackets and bool(_ASKS_FOR_ORDER.search(context.question)))
    names = [names_in(side.items) for side in (said, wanted)]
    # Parts that have names go by them. The x_1 and x_2 of an equation's roots are no such names.
    letters = [{name.partition("_")[0] for name in some} for some in names]
    if len(letters[0]) > 1 and sorted(names[0]) == sorted(names[1]):
        said, wanted = (replace(side, items=sorted(side.items)) for side in (said, wanted))
        ordered = True
    elif letters[0] in ({"x", "y"}, {"x", "y", "z"}) and not names[1]:
        said = replace(said, items=sorted(said.items))
    elif min(map(len, letters)) > 1 and len(said.items) == len(wanted.items):
        ordered = True
    found = _compare_items(said.items, wanted.items, ordered, context, depth)
    if not found:
        return None
    if found.agrees:
        # Round and square brackets can also be two ways to write a pair.
        is_pair = "<>" in brackets or (brackets == {"()", "[]"} and _ASKS_FOR_PAIR.search(context.question))
        if said.is_sequence and wanted.is_sequence and len(brackets) == len(said.items) == 2 and not is_pair:
            return AnswerMatch(False, "intervals", f"the ends are {said.brackets}, not {wanted.brackets}")
        return None if any_sequence and "{}" in brackets else found
    if len(said.items) != len(wanted.items):
        # The answer may give more than was asked, the reference its working, or either the same set another way.
        every = " ".join([*said.items, *wanted.items])
        several_names = any(len({*some}) > 1 for some in names) and min(len(said.items), len(wanted.items)) == 1
        if several_names or compiled(rf"{INEQUALITY}|\\ne|\\in\b|dots|\.\.\.").search(every):
            return None
    return found


def _without_name(collection: Collection) -> Collection | None:
    """The parts of an answer such as "x = (1, 2)", which names what the other side may give without a name."""
    if collection.is_several or len(sides := split(collection.items[0], EQUALS)) != 2:
        return None
    named = read_collection(sides[1])
    return named if named.is_several else None


def _compare_items(
    said: Sequence[str], wanted: Sequence[str], ordered: bool, context: Context, depth: int
) -> AnswerMatch | None:
    kind = "ordered lists" if ordered else "sets"
    inner = replace(context, question="")

    def repeats_a_wanted_item(item: str) -> bool:
        results = (compare(item, other, inner, depth) for other in wanted[:_MOST_UNMATCHED])
        return any(result and result.agrees for result in results)

    if ordered and len(said) == len(wanted):
        pairs = [(a, b) for a, b in zip(said, wanted, strict=True) if bare(a) != bare(b)]
        results = []
        for a, b in pairs[: _MOST_UNMATCHED * 25]:
            results.append(result := compare(a, b, inner, depth))
            if result and not result.agrees:
                return AnswerMatch(False, kind, f"it has {quoted(a)} in place of {quoted(b)}")
        if all(results) and len(results) == len(pairs):
            return AnswerMatch(True, kind)
    extra, lacking, unsure = [], list(wanted), False
    keys = [text_key(bare(item)) for item in wanted]
    for item in said:
        if (key := text_key(bare(item))) in keys:
            del lacking[keys.index(key)]
            keys.remove(key)
        else:
            extra.append(item)
    if max(len(extra), len(lacking)) > _MOST_UNMATCHED:
        return None
    for item in [*extra]:
        results = [compare(item, other, inner, depth) for other in lacking]
        if (place := next((i for i, result in enumerate(results) if result and result.agrees), None)) is not None:
            extra.remove(item)
            del lacking[place]
        else:
            unsure = unsure or not all(results)
    if not (extra or lacking):
        return AnswerMatch(False, kind, "the order differs") if ordered else AnswerMatch(True, kind)
    if not all(map(_is_value, [*extra, *lacking])) or any(map(DATE.search, [*said, *wanted])):
        # Two names may mean one thing, and "Paris, France" is no list.
        is_list = len(wanted) > 3 or (len(wanted) > 1 and len(said) > 1 and _ASKS_FOR_ALL.search(context.question))
        single_words = all(len(item.split()) <= 3 for item in (*said, *wanted))
        if not (is_list and single_words and len(said) > 1 and (not extra or (ordered and len(wanted) > 3))):
            return None
    elif unsure:
        return None
    elif not (lacking or ordered) and all(map(repeats_a_wanted_item, extra)):
        # "1/2 or 0.5" gives one answer twice.
        return AnswerMatch(True, kind) if len(wanted) == 1 else None
    faults = [f"it {verb} {quoted(', '.join(items))}" for verb, items in (("lacks", lacking), ("adds", extra)) if items]
    return AnswerMatch(False, kind, " and ".join(faults))


def _is_value(text: str) -> bool:
    """Whether it is mathematics, and no words."""
    parts = [part for part in compiled(rf"{EQUALS}|[,()\[\]]").split(bare(text)) if part.strip()]
    return all(
        read_amount(part.strip()) or not compiled(r"(?<![\\\p{L}])\p{L}{2}|[^\p{Latin}\p{Greek}\P{L}]").search(part)
        for part in parts
    )


def _compare_relations(answer: str, reference: str, context: Context, depth: int) -> AnswerMatch | None:
    """Compare "x = 5" with "5" or "y = 5", or two equations."""
    said, wanted = ([side for side in split(text, EQUALS) if side] for text in (answer, reference))
    if (said, wanted) == ([answer], [reference]) or not (said and wanted):
        return None
    # A sentence that holds an equation may be about something else.
    if any(len(sides) > 1 and len(_WORD.findall(sides[0])) > _WORDS_OF_A_NAME for sides in (said, wanted)):
        return None
    both = len(said) > 1 and len(wanted) > 1
    if both and len(said) == len(wanted) == 2 and text_key(said[0]) != text_key(wanted[0]):
        # The lines x = 2 and y = 2.
        if {said[0], wanted[0]} <= {"x", "y", "z"} and all(_BARE_NUMBER.fullmatch(s[1]) for s in (said, wanted)):
            return AnswerMatch(False, "equations", f"it gives {said[0]}, not {wanted[0]}")
        found = _compare_formulas(*(f"({left})-({right})" for left, right in (said, wanted)), equations=True)
        # "P(r) =" names a function, and is no product.
        if found and (found.agrees or not any(_FUNCTION.fullmatch(sides[0]) for sides in (said, wanted))):
            return found
    named = [len(sides) != 2 or _is_name_or_sum(sides[0]) for sides in (said, wanted)]
    alike = both and text_key(said[0]) == text_key(wanted[0])
    # The 0 of "2x + 3y = 0" is not what that equation says.
    if not alike and not all(named) and (both or (read_formula(answer if named[0] else reference) is None)):
        return None
    values = [sides[1:][-_MOST_SIDES:] or sides for sides in (said, wanted)]
    results = [compare(a, b, context, depth) for a in reversed(values[0]) for b in reversed(values[1])]
    # An answer stands by the last thing that it says.
    last = [result for result in results[: len(values[1])] if result]
    agreeing = next((result for result in last or results if result and result.agrees), None)
    if agreeing:
        return agreeing if all(named) or alike or agreeing.kind != "text" or not read_amount(values[1][-1]) else None
    if any(result and result.agrees for result in results) or not (alike or all(named)):
        return None
    return results[0]


def _is_name_or_sum(side: str) -> bool:
    """Whether the left side of an equation only names, or works out, what stands on its right."""
    return len(split(side.lstrip("-"), "[-+]")) == 1 or not compiled(r"(?<![\\a-z])[a-zA-Z]").search(side)


def _compare_formulas(answer: str, reference: str, *, equations: bool = False) -> AnswerMatch | None:
    if r"\infty" in (answer.lstrip("- "), reference.lstrip("- ")):
        finite = any(map(read_amount, (answer, reference))) or answer.lstrip("- ") == reference.lstrip("- ")
        return AnswerMatch(False, "numbers", f"{answer} is not {reference}") if finite else None
    constants = [compiled(r" ?\+ ?[Cc]$").search(text) for text in (answer, reference)]
    said, wanted = read_formula(answer), read_formula(reference)
    # Letters alone are a word or a name.
    if not (said and wanted) or all(
        compiled(r"[\p{L} .'-]+").fullmatch(text) and len(text) > 2 for text in (answer, reference)
    ):
        return None
    # A number's unit would pass for letters.
    if any((amount := read_amount(text)) and len(amount.unit) > 1 for text in (answer, reference)):
        return None
    same_letters = said.letters == wanted.letters
    if not same_letters and (equations or len(said.letters | wanted.letters) > 1):
        return None if equations else _compare_renamed(said, wanted)
    function = "formulas.equivalent" if equations else "formulas.equal"
    agrees = bounded(function, said.latex, wanted.latex, said.has_decimals or wanted.has_decimals)
    if agrees is None or (not agrees and (not same_letters or any(constants))):
        return None
    if equations:
        return AnswerMatch(agrees, "equations", "" if agrees else "neither is a multiple of the other")
    return AnswerMatch(agrees, "formulas", "" if agrees else "their values differ")


def _compare_renamed(said: Formula, wanted: Formula) -> AnswerMatch | None:
    """Compare formulas that may call the same things by other letters."""
    ours, theirs = sorted(said.letters - wanted.letters), sorted(wanted.letters - said.letters)
    if not len(ours) == len(theirs) <= _MOST_RENAMED or len(wanted.letters) < 2:
        return None
    rounded = said.has_decimals or wanted.has_decimals
    for order in permutations(theirs):
        agrees = bounded("formulas.equal", said.renamed(dict(zip(ours, order, strict=True))), wanted.latex, rounded)
        if agrees is False:
            continue
        if agrees and len(wanted.letters) > 2 and all(map(_differ_in_subscript_alone, ours, order)):
            return AnswerMatch(True, "formulas", "apart from subscripts")
        return None
    return AnswerMatch(False, "formulas", "their values differ, however their letters are paired")


def _differ_in_subscript_alone(first: str, second: str) -> bool:
    """T_c may be T_2, but m_1 is not m_2, and whether m is M is for the model to say."""
    letter, _, subscript = first.partition(SUBSCRIPT)
    other_letter, _, other_subscript = second.partition(SUBSCRIPT)
    return letter == other_letter and not (subscript.isdigit() and other_subscript.isdigit())
