"""Notice a prompt that the endpoint cut to fit its context.

Ollama drops the start of such a prompt, which is the rubric, and answers as usual. The only sign is its count of the
prompt's tokens, which is then the size of the context or about half of it, however long the prompt was. So where a
count is suspect, the prompt is sent again with a line added: if the count stays the same, it was cut.
"""

from dataclasses import replace

import regex

from textgauge.core.segments import UNSPACED
from textgauge.models.llm.protocol import Request

_SMALLEST_CONTEXT = 1000
_CONTEXTS_ARE_MULTIPLES_OF = (1000, 1024)
# A cut keeps the first few tokens too, or leaves room for one more.
_PAST_A_MULTIPLE = range(-1, 16)
# About the most that one token holds: a word, three digits, a few marks, or two letters of a script without spaces.
_TOKEN = regex.compile(
    rf"[{UNSPACED}]{{1,2}}|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{1,12}}|\p{{N}}{{1,3}}|[\p{{P}}\p{{S}}]{{1,4}}", regex.V1
)


def may_be_cut(request: Request, counted: int) -> bool:
    """Whether the endpoint's count of the prompt's tokens looks like a context's size, or too small for the text."""
    if counted < _SMALLEST_CONTEXT:
        return False
    if any((counted - past) % size == 0 for size in _CONTEXTS_ARE_MULTIPLES_OF for past in _PAST_A_MULTIPLE):
        return True
    return counted < sum(len(_TOKEN.findall(message["content"])) for message in request.messages)


def lengthened(request: Request) -> Request:
    *earlier, last = request.messages
    return replace(request, messages=[*earlier, {**last, "content": f"{last['content']}\n\nKeep the reply short."}])
