"""Code without its comments, which play no part in its syntax or its data flow."""

import re

_QUOTED = r"""'(?:[^\\']|\\.)*+'|"(?:[^\\"]|\\.)*+\""""
_C_PIECE = re.compile(rf"(?P<comment>//[^\n]*|/\*.*?\*/)|/\*.*|{_QUOTED}", re.DOTALL)
# Not the tokenize module, which is slow and differs between versions of Python.
_PYTHON_PIECE = re.compile(
    r"""(?P<skip>\#[^\r\n]*|\\\r?\n)
    |(?P<string>(?:\b[bBfFrRuU]{1,2})?(?:(?P<three>"{3}|'{3})(?:[^\\]|\\.?+)*?(?:(?P=three)|(?P<unclosed>\Z))
        |"(?:[^\\"\n]|\\\r?.)*+"|'(?:[^\\'\n]|\\\r?.)*+'))
    |(?P<open>[(\[{])|(?P<close>[)\]}])
    |(?P<line>\n[ \t]*+(?P<blank>(?=[\#\r\n]|\Z))?)""",
    re.DOTALL | re.VERBOSE,
)


def without_comments(code: str, lang: str) -> str:
    bare = _bare_python(code) if lang == "python" else _C_PIECE.sub(lambda m: " " if m["comment"] else m[0], code)
    return code if bare is None else "\n".join(line for line in bare.split("\n") if line.strip())


def _bare_python(code: str) -> str | None:
    """Python without its comments, or None if its brackets, quotes or indents do not match.

    As in the published metric, a docstring is any string in the first column, and one that starts a block or
    directly follows a statement of its own block.
    """
    kept, position = [], 0
    indents, depth, after_blank, docstring_at = [0], 0, code.startswith("#"), 0
    for piece in _PYTHON_PIECE.finditer(code):
        kind, start = piece.lastgroup, piece.start()
        if kind == "line" and not depth:
            if piece["blank"] is None:
                indent = len(piece[0][1:].expandtabs())
                if indent > indents[-1] or (indent == indents[-1] and not after_blank):
                    docstring_at = piece.end()
                if indent < indents[-1] and indent not in indents:
                    return None
                indents = [*(outer for outer in indents if outer < indent), indent]
            after_blank = piece["blank"] is not None
        elif piece["unclosed"] is not None:
            return None
        elif kind == "skip" or (kind == "string" and (start == docstring_at or code[start - 1] == "\n")):
            kept.append(code[position:start])
            position = piece.end()
        depth += (kind == "open") - (kind == "close")
    return None if depth else "".join([*kept, code[position:]])
