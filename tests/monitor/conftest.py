import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq
import pytest


class Logs:
    """Writes logs, and runs the monitor on them against a baseline in which 90% of the rows are exact."""

    def __init__(self, command):
        self.command, self._ids, self._chance = command, count(1), random.Random(0)
        self.write("good.jsonl", self.rows(600))
        assert command("score", "good.jsonl", "-m", "exact", "--out", "good").status == 0

    def rows(self, number, right=0.9, **more):
        return [
            {
                "id": f"r{next(self._ids)}",
                "output": "yes" if self._chance.random() < right else "no",
                "reference": "yes",
                "topic": "ab"[place % 2],
            }
            | more
            for place in range(number)
        ]

    def write(self, name, rows, mode="a"):
        Path(name).parent.mkdir(exist_ok=True)
        with Path(name).open(mode, encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        return [row.get("id") for row in rows]

    def run(self, *flags, logs=("app.jsonl",), baseline="good", store="store"):
        return self.command("monitor", *logs, "--baseline", baseline, "--store", store, "--format", "json", *flags)

    def __call__(self, *flags, **places):
        done = self.run(*flags, **places)
        assert done.status in (0, 1), done.err
        summary = json.loads(done.out)
        assert done.status == summary["alerting"]
        return summary

    def stored(self, column="id"):
        return pq.read_table("store/rows")[column].to_pylist()


@pytest.fixture
def logs(command):
    return Logs(command)


@pytest.fixture
def hook():
    """A webhook on loopback. It answers with its `statuses` in turn, then with 200. None stands for a hang."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(size := int(self.headers["Content-Length"]))
            status = server.statuses.pop(0) if server.statuses else 200
            if status is None:
                return over.wait()
            if status == 200 and len(body) == size:
                server.taken.append(json.loads(body))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(server.reply).encode() if server.reply else b"")

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.statuses, server.taken, server.url = [], [], f"http://127.0.0.1:{server.server_port}/s3cret"
    server.reply = None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    over.set()
    server.shutdown()
    server.server_close()
