"""What CodeBLEU knows of each language.

Published scores rest on these very keywords and node types, so an omission, such as JavaScript's plain
assignment, cannot be mended without changing the metric.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from textgauge.core.errors import SettingsError, choices


@dataclass(frozen=True, kw_only=True)
class Language:
    """A language's keywords, and how its syntax tree is read."""

    keywords: frozenset[str]
    rules: Mapping[str, str]
    """For each type of node that moves data, the method of `structure._FlowReader` that reads it."""
    branches: tuple[str, ...] = ("else", "if_statement")
    """The child of an `if` at which the alternatives begin."""
    if_may_be_skipped: bool = False
    """Whether earlier values outlive an `if` even when it has an `else`."""
    loop_start: str | None = None
    """The child of a counting loop after which all is read a second time."""
    uncounted: tuple[str, ...] = ()
    """Nodes that are no subtree in the older grammar that published scores used."""
    loop_statements: tuple[str, ...] = ()
    """The fields of a counting loop that are statements in that grammar, and bare expressions in today's."""


def _words(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


_CONTROL = "break case const continue default else for if return switch"
_C = "auto char do double enum extern float goto int long register short signed sizeof static struct typedef union"
_C += " unsigned void volatile while"
_OBJECTS = "catch class do enum extends finally implements import instanceof interface new package private protected"
_OBJECTS += " public static super this throw try void while"
_BLOCKS = {"if_statement": "choice", "for_statement": "counting_loop", "while_statement": "loop"}
_C_RULES = _BLOCKS | {"assignment_expression": "assignment"}
_DECLARING = _BLOCKS | {"variable_declarator": "declaration", "update_expression": "increment"}

LANGUAGES = {
    "python": Language(
        keywords=_words(
            "False None True and as assert async await break case class continue def del elif else except finally for",
            "from global if import in is lambda match nonlocal not or pass raise return try type while with yield",
        ),
        rules=_BLOCKS
        | {
            "default_parameter": "declaration",
            "assignment": "unpacking",
            "augmented_assignment": "unpacking",
            "for_in_clause": "comprehension",
            "for_statement": "unpacking_loop",
        },
        branches=("elif_clause", "else_clause"),
        uncounted=("is not", "not in"),
    ),
    "java": Language(
        keywords=_words(
            _CONTROL,
            _OBJECTS,
            "abstract assert boolean byte char double final float goto int long native short strictfp synchronized",
            "throws transient volatile",
        ),
        rules=_C_RULES | _DECLARING | {"enhanced_for_statement": "each_loop"},
        loop_start="local_variable_declaration",
    ),
    "javascript": Language(
        keywords=_words(
            _CONTROL, _OBJECTS, "True await debugger delete export false function in let null typeof var with yield"
        ),
        rules=_DECLARING | {"assignment_pattern": "assignment", "augmented_assignment_expression": "assignment"},
        if_may_be_skipped=True,
        loop_start="variable_declaration",
        loop_statements=("initializer", "condition"),
    ),
    "go": Language(
        keywords=_words(
            _CONTROL,
            "chan defer fallthrough false func go goto import interface map package range select struct true",
            "type var",
        ),
        rules=_BLOCKS | {"var_spec": "declaration", "assignment_statement": "assignment", "inc_statement": "increment"},
        loop_start="for_clause",
        uncounted=("statement_list", "raw_string_literal"),
    ),
    "c": Language(keywords=_words(_CONTROL, _C, "_Packed"), rules=_C_RULES),
    "cpp": Language(
        keywords=_words(
            _CONTROL,
            _C,
            "and and_eq asm bitand bitor bool catch class compl const_cast delete dynamic_cast explicit false friend",
            "inline mutable namespace new not not_eq operator or or_eq private protected public reinterpret_cast",
            "static_cast template this throw true try typeid typename using virtual wchar_t xor xor_eq",
            "INT_MAX INT_MIN MAX_RAND NULL cin cout endl include iomanip iostream main npos std string",
        ),
        rules=_C_RULES,
    ),
}
_ALIASES = {"py": "python", "js": "javascript", "golang": "go", "c++": "cpp"}


def find_language(name: str | None) -> str | None:
    """The key in `LANGUAGES` for a name or an alias, if there is one."""
    key = (name or "").lower()
    return key if key in LANGUAGES else _ALIASES.get(key)


def require_language(name: str) -> str:
    if found := find_language(name):
        return found
    raise SettingsError(f"codebleu has no language {name!r}. {choices(name, LANGUAGES)}")
