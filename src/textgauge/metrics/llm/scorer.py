"""The LLM judge, prepared for one run: it asks about each row, and finds the verdict in what the model wrote."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.reasoning import answer_of
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.spec import format_spec
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.llm.prompts import PASS_OR_FAIL, NamedTexts, read_rubric
from textgauge.models.llm.client import ChatClient, ChatReply
from textgauge.models.llm.endpoint import Endpoint
from textgauge.models.llm.protocol import ChatRequest, CutShortError, RequestError

_MAY_VARY = "the endpoint does not take temperature 0, so verdicts may vary"
_LONGEST_REASON = 2000
_CHARACTERS_FOR_A_SLOT = 8000
_LARGER_CAP, _LARGEST_CAP = 4, 32_768

_LONGEST_SEARCHED = 20_000
_THOUGHT_ENDS = "</think>"
_DECORATION = " \t\r\n*_`\"'.!#-"
_VERDICT = re.compile(
    # A line of its own, or the key of JSON that a stray quote has broken.
    r'^[ \t*_#-]*+(?:final )?verdict[ \t*_]*+:(.{1,20})$|"verdict"\s*+:\s*+"(\w+)"',
    re.IGNORECASE | re.MULTILINE,
)
_OBJECT = re.compile(r'\{\s*+"')


class StatedLabel(NamedTuple):
    """A label that a reply states, and its reason."""

    label: str
    reason: str


class LLMVerdict(NamedTuple):
    """A stated label, with the model that gave it and any notes on the call."""

    label: str
    reason: str
    model: str
    notes: tuple[str, ...]


class LLMScorer(Scorer):
    """Judges the distinct rows of a chunk concurrently, on the client's event loop."""

    metric: LLM
    task = PASS_OR_FAIL

    def __init__(self, metric: LLM, corpus: Corpus, runtime: Runtime) -> None:
        metric = metric.settled(corpus)
        if not (metric.base_url and metric.model):
            raise SettingsError(
                "llm needs an endpoint and a model, and has no default for either. Name both, as in "
                "llm:base_url=http://127.0.0.1:8080/v1,model=NAME."
            )
        self._use_rubric_of(metric)
        # Enough to keep every call busy, and little to pay for again after a stop.
        self.chunk_characters = _CHARACTERS_FOR_A_SLOT * metric.concurrency
        self._client = ChatClient(
            Endpoint.of(metric.base_url, metric.model, metric.api_key_env, metric.headers_env),
            max_calls=metric.max_calls,
            concurrency=metric.concurrency,
            timeout=metric.timeout,
            retries=metric.retries,
        )
        self.usage = self._client.usage
        self._max_tokens = metric.max_tokens
        """The largest cap that a reply has needed, which later rows begin with."""
        # A row keeps its turn between its calls, so that a small budget finishes some rows instead of starting all.
        self._turns = asyncio.Semaphore(metric.concurrency)

    @property
    def signature(self) -> str:
        metric = self.metric
        settings = {"base_url": metric.base_url, "model": metric.model, "rubric": metric.rubric}
        settings["reasoning_effort"] = metric.reasoning_effort
        return format_spec(metric.kind, settings | self.facts)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        return self._client.submit(self._outcomes(rows)).result

    def sibling(self, choice: Metric, runtime: Runtime) -> Scorer:
        assert isinstance(choice, LLM)
        sibling = copy(self)
        sibling._use_rubric_of(choice)
        sibling.usage = self.usage
        return sibling

    def close(self) -> None:
        self._client.close()

    def _use_rubric_of(self, metric: LLM) -> None:
        self._rubric = read_rubric(metric.rubric)
        super().__init__(metric, {"prompt": self.task.fingerprint([self._rubric])})

    async def _outcomes(self, rows: Sequence[Row]) -> list[Outcome]:
        keys = [self.metric.reads(row) for row in rows]
        distinct = dict(zip(keys, rows, strict=True))
        tasks = {key: asyncio.create_task(self._outcome(row)) for key, row in distinct.items()}
        try:
            await asyncio.gather(*tasks.values())
        finally:
            # After a refused key, the rows that are still waiting must not be sent.
            for task in tasks.values():
                task.cancel()
        return [tasks[key].result() for key in keys]

    async def _outcome(self, row: Row) -> Outcome:
        try:
            async with self._turns:
                return await self._judge(row)
        except RequestError as failure:
            detail = self._storable(failure.detail)
            return Outcome(None, (f"unscored: {failure.cause}",), (lambda: {"reason": detail}) if detail else None)

    async def _judge(self, row: Row) -> Outcome:
        rubric = self._rubric
        if not row.candidate.strip():
            return Outcome((0.0,), (), lambda: {"reason": "The candidate is empty.", "rubric": rubric.name})
        said = await self._ask(row, [("candidate", row.candidate)])
        details = {"reason": said.reason, "rubric": rubric.name, "model": said.model}
        return Outcome((float(said.label == "pass"),), said.notes, lambda: details)

    async def _ask(self, row: Row, candidates: NamedTexts) -> LLMVerdict:
        rubric = self._rubric
        context = rubric.context(row)
        if empty := {field.removesuffix("s") for field in rubric.needs} - dict(context).keys():
            raise RequestError(f"the {min(empty)} is empty")
        texts, task = [*context, *candidates], self.task
        request = ChatRequest(
            task.messages(rubric, texts), self.metric.max_tokens, task.schema, self.metric.reasoning_effort
        )
        reply, shown = await self._uncut_reply(request), [text for _, text in texts]
        answer = spoken(reply.text, shown)
        verdict = read_verdict(answer, task.labels, shown)
        if verdict is None and answer and self.metric.retries:
            # A small model that cannot keep to a form can often still say one word. Its prose is then the reason.
            turns = [
                {"role": "assistant", "content": self._storable(answer)},
                {"role": "user", "content": task.reminder},
            ]
            word = await self._uncut_reply(replace(request, messages=[*request.messages, *turns], schema=None))
            verdict = read_verdict(spoken(word.text, shown), task.labels, shown)
            verdict = verdict._replace(reason=answer) if verdict else None
        if verdict is None:
            raise RequestError("the reply has no clear verdict", answer)
        notes = (_MAY_VARY,) if "temperature" in reply.without else ()
        return LLMVerdict(verdict.label, self._storable(verdict.reason), self._storable(reply.model), notes)

    async def _uncut_reply(self, request: ChatRequest) -> ChatReply:
        """The reply, retried with a higher token limit while reasoning uses it up, or once if the answer is cut."""
        cap, cuts = self._max_tokens, 0
        while True:
            try:
                reply = await self._client.ask(replace(request, max_tokens=cap))
            except CutShortError as cut:
                cuts += 1
                rambles = cap > self.metric.max_tokens and answer_of(cut.text).strip()
                if cuts > self.metric.retries or rambles or cap >= _LARGEST_CAP:
                    raise
                cap = min(cap * _LARGER_CAP, _LARGEST_CAP)
            else:
                self._max_tokens = max(self._max_tokens, cap)
                return reply

    def _storable(self, said: str) -> str:
        """What the endpoint said, without the API key, shortened, and as valid Unicode."""
        text = self._client.endpoint.without_key(said).encode(errors="replace").decode()
        return text if len(text) <= _LONGEST_REASON else f"{text[:_LONGEST_REASON]}…"


def spoken(reply: str, shown: Sequence[str]) -> str:
    """The reply without the model's reasoning."""
    # A closing tag with no opening one may be quoted: in a JSON string, or from a text that another model wrote.
    quoted = reply.lstrip().startswith("{") or any(_THOUGHT_ENDS in text for text in shown)
    return (reply if quoted and not reply.lstrip().startswith("<") else answer_of(reply)).strip()


def read_verdict(answer: str, labels: Sequence[str], shown: Sequence[str]) -> StatedLabel | None:
    """The reply's one verdict, or None if it has none or several. One quoted from `shown` does not count."""
    if (word := _word(answer)) in labels:
        return StatedLabel(word, "")
    if len(answer) > _LONGEST_SEARCHED:
        return None
    given = [_squeezed(text) for text in shown]
    try:
        own = [one for words, one in _stated(answer) if not any(_squeezed(words) in text for text in given)]
    except RecursionError:
        return None
    return own[-1] if own and own[-1].label in labels and len({one.label for one in own}) == 1 else None


def _stated(answer: str) -> Iterator[tuple[str, StatedLabel]]:
    """Each verdict in a JSON object, and each such as `Verdict: pass` outside one, after its own words."""
    decoder, prose, place = json.JSONDecoder(strict=False, object_pairs_hook=list), [], 0
    for opening in _OBJECT.finditer(answer):
        if opening.start() < place:
            continue
        try:
            pairs, end = decoder.raw_decode(answer, opening.start())
        except ValueError:
            continue
        prose.append(answer[place : opening.start()])
        place, reason = end, next((item for key, item in pairs if key.lower() == "reason"), None)
        for key, label in pairs:
            if key.lower() == "verdict":
                yield answer[opening.start() : end], StatedLabel(_word(str(label)), str(reason or "").strip())
    rest = "".join([*prose, answer[place:]])
    reason = _VERDICT.sub("", rest).strip()
    for stated in _VERDICT.finditer(rest):
        yield stated[0], StatedLabel(_word(stated[1] or stated[2]), reason)


def _word(text: str) -> str:
    return text.strip(_DECORATION).lower()


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())
