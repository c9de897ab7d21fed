"""A scripted chat endpoint on loopback, for tests of whatever asks an LLM.

    with FakeLLM() as llm:                   # passes a candidate that contains a reference, and fails the rest
        tg.score(["Paris"], ["Paris"], llm.spec(max_calls=5))
        policy = {"accept": ["exact >= 1"], "llm": llm.settings(retries=0)}
        assert [request.texts["candidate"] for request in llm.requests] == ["Paris"]

    FakeLLM(verdict("fail", "Wrong city."))                      # always this
    FakeLLM(error(429, headers={"Retry-After": "0"}), verdict("pass"))   # in turn, and the last from then on
    FakeLLM(lambda request: HANG if "slow" in request.texts["candidate"] else verdict("pass"))

`llm.play(...)` changes the script. Give `retries=0` where a test makes calls fail, or it waits between them.
"""

import json
import re
import threading
from collections import namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Reply = namedtuple("Reply", "status body headers", defaults=[None])
Request = namedtuple("Request", "path headers body texts")
"""`headers` has lower-case keys. `texts` has each fenced text by its name, and the first where there are several."""

HANG, TRICKLE, DROP = "send nothing", "send spaces without end", "close the connection"
PROMPT_TOKENS, COMPLETION_TOKENS = 100, 10
_FENCED = re.compile(r"^<(\w+)-([0-9a-f]+)>\n(.*?)\n</\1-\2>$", re.DOTALL | re.MULTILINE)


def says(content, finish="stop", prompt_tokens=PROMPT_TOKENS, **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": COMPLETION_TOKENS}
    return Reply(200, {"object": "chat.completion", "model": "fake-1", "choices": [choice], "usage": usage})


def verdict(word, reason="As scripted."):
    return says(json.dumps({"reason": reason, "verdict": word}))


def error(status, message="Scripted failure.", headers=None, **more):
    return Reply(status, {"error": {"message": message, **more}}, headers)


def by_reference(request):
    reference = request.texts.get("reference")
    if reference and reference.lower() in request.texts["candidate"].lower():
        return verdict("pass", "It gives the reference's answer.")
    return verdict("fail", "It does not give the reference's answer.")


class FakeLLM:
    def __init__(self, *script):
        self.requests = []
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.llm = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.play(*script)

    def play(self, *script):
        self._script = list(script) or [by_reference]

    def settings(self, **more):
        """For `tg.LLM`, or a policy's `[llm]` table."""
        return {"base_url": self.url, "model": "fake", **more}

    def spec(self, **more):
        return "llm:" + ",".join(f"{key}={value}" for key, value in self.settings(**more).items())

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            step = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        return step(request) if callable(step) else step


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        llm = self.server.llm
        # A client that was stopped may leave half a request, or not stay for the reply.
        with suppress(ConnectionError, json.JSONDecodeError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            fenced = _FENCED.findall("\n".join(message["content"] for message in body["messages"]))
            texts = {name: text for name, _, text in reversed(fenced)}
            self._send(llm._answer(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body, texts)))

    def _send(self, reply):
        closing = self.server.llm._closing
        if reply is HANG:
            closing.wait()
        elif reply is TRICKLE:
            self.send_response(200)
            self.end_headers()
            while not closing.wait(0.02):
                self.wfile.write(b" ")
        elif reply is not DROP:
            content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
            self.send_response(reply.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(content), **(reply.headers or {})}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
