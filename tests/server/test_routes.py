"""Each route gives what the command gives for the same rows, and bad requests get errors of one shape."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_llm import FakeLLM
from support import ROOT, TINY, sentences

import textgauge as tg
from textgauge.analysis.policy import policy_of

BERTSCORE = f"bertscore:model={TINY},layer=2"
POLICY = {"metrics": ["chrf"], "accept": ["chrf >= 60"], "reject": ["chrf < 10"]}
JSON = {"Content-Type": "application/json"}
ROW = {"candidate": "a", "reference": "b"}


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_score_gives_the_rows_and_the_summary_of_the_command(served, command, tmp_path):
    rows = [
        {"ID": 7, "Prediction": "the valve is shut", "Ground Truth": ["it is closed", "the valve is closed"]},
        {"ID": 8, "Prediction": None, "Ground Truth": "open it"},
        {"ID": 9, "Prediction": "no reference", "Ground Truth": None},
        {"ID": 10, "Prediction": "all is well", "Ground Truth": "all was well", "topic": "mood"},
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    words = ["score", "rows.json", "-m", "bleu:tokenize=13a", "-m", "chrf", "--format"]
    answer = served("chrf", "wer", "bleu:tokenize=13a").ask("score", rows=rows, metrics=["bleu", "chrf"]).json()
    assert answer == {"rows": lines(command(*words, "jsonl").out), "summary": json.loads(command(*words, "json").out)}


def test_a_model_gives_many_clients_its_offline_scores_and_explanations(served):
    candidates, references = sentences(64), sentences(64, seed=1)
    expected = tg.score(candidates, references, BERTSCORE)["bertscore.f1"]
    explained = tg.explain(candidates[0], references[0], BERTSCORE).summary
    server = served(BERTSCORE)

    def ask(candidate, reference):
        row = {"candidate": candidate, "reference": reference}
        if candidate == candidates[0] or len(candidate) % 8 == 0:
            answer = server.ask("explain", row=row).json()
            assert candidate != candidates[0] or answer == explained
            return answer["scores"]["bertscore.f1"]
        return server.ask("score", rows=[row]).json()["rows"][0]["bertscore.f1"]

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(ask, candidates, references)) == pytest.approx(expected, abs=1e-6)


def test_consensus_encodes_each_text_once(served, encoded):
    server, candidates = served(BERTSCORE), sentences(16)
    encoded.clear()
    (row,) = server.ask("rerank", rows=[{"candidates": candidates}]).json()["rows"]
    assert len(encoded) == 16
    assert row["rerank.scores"] == pytest.approx(tg.rerank(candidates, metric=BERTSCORE).scores[0], abs=1e-6)


def test_a_metric_that_lacks_its_text_leaves_the_explanation_to_word_overlap(served):
    answer = served(f"{BERTSCORE},against=source").ask("explain", row=ROW).json()
    assert (answer["explained_by"], answer["scores"]["bertscore.f1"]) == ("overlap", None)
    assert answer["notes"] == ["bertscore: unscored: no source"] and answer["missing"][0]["text"] == "b"


@pytest.mark.parametrize("consensus", [False, True])
def test_rerank_gives_the_rows_and_the_summary_of_the_command(served, command, consensus):
    path = ROOT / "examples/candidates.jsonl"
    words = ["rerank", path, "--score", "rouge.2", *["--consensus"] * consensus, "--format"]
    rows = lines(path.read_text(encoding="utf-8"))
    answer = served("chrf", "rouge").ask("rerank", rows=rows, score="rouge.2", consensus=consensus).json()
    assert answer == {"rows": lines(command(*words, "jsonl").out), "summary": json.loads(command(*words, "json").out)}


def test_the_gate_decides_each_row_and_passes_none_that_it_cannot_read(served):
    rows = [{"output": text, "gold": "the valve is shut"} for text in ("the valve is shut", "xyz", "a valve", ["a"])]
    answer = served("exact", policy=policy_of(POLICY)).ask("gate", rows=[*rows, {"output": "no reference"}]).json()
    assert [row["decision"] for row in answer["rows"]] == ["accept", "reject", *["undecided"] * 3]
    assert answer["rows"][2]["chrf"] == tg.score("a valve", "the valve is shut", "chrf")["chrf"][0]
    assert answer["rows"][3]["stage"] == "input" and "row 4" in answer["rows"][3]["reason"]
    assert answer["summary"]["accept"] == 1 and list(answer["summary"]["signatures"]) == ["chrf"]


def test_the_gate_asks_its_llm_only_about_the_doubtful_rows(served):
    texts = ["Paris", "I believe that the answer to this is Paris", "Parma", "xyz"]
    with FakeLLM() as llm:
        server = served(policy=policy_of(POLICY | {"accept": ["chrf >= 90"], "llm": llm.settings(retries=0)}))
        answer = server.ask("gate", rows=[{"candidate": text, "reference": "Paris"} for text in texts]).json()
        assert {request.texts["candidate"] for request in llm.requests} == set(texts[1:3])
    decided = [f"{row['decision']} by {row['stage']}" for row in answer["rows"]]
    assert decided == ["accept by chrf", "accept by llm", "reject by llm", "reject by chrf"]


def test_a_request_can_say_where_its_fields_are_as_a_refusal_suggests(served):
    server, row = served("exact"), {"reply": {"text": "shut"}, "gold": "shut", "tries": ["open", "shut"]}
    assert '"fields": {"candidate": "NAME"}' in server.ask("score", rows=[{"gold": "shut"}]).json()["error"]
    scored = server.ask("score", rows=[row], fields={"candidate": "reply.text", "references": "gold"}).json()
    best = server.ask("rerank", rows=[row], fields={"candidates": "tries", "references": "gold"}).json()
    assert (scored["rows"][0]["exact"], best["rows"][0]["candidate"]) == (1, "shut")
    assert server.ask("score", rows=[row], fields={"references": ",".join(["gold"] * 9)}).status_code == 422


def test_bad_requests_are_refused_with_their_cause(served):
    server, many = served(), [str(number) for number in range(1000)]
    for route, body, status, cause in [
        ("score", b'{"rows": [', 422, "not valid JSON"),
        ("score", b"\xff", 422, "byte 0xFF is not valid utf-8"),
        ("score", b"", 422, "one JSON object"),
        ("score", b"[" * 100_000, 422, "nested deeper"),
        ("score", b'{"rows": [{"a": ' + b"[" * 500 + b"]" * 500 + b"}]}", 422, "nested deeper"),
        ("score", b'{"rows": [{"id": ' + b"9" * 5000 + b"}]}", 422, "too many digits"),
        ("score", b'{"rows": [], "rows": []}', 422, "twice"),
        ("score", {"rows": []}, 422, "at least 1"),
        ("score", {"rows": [ROW] * 1001}, 422, "at most 1000"),
        ("score", {"rows": [ROW, "text"]}, 422, "rows.1"),
        ("score", {"rows": [ROW, {"text": "a"}]}, 422, "row 2: no column holds the candidate"),
        ("score", {"rows": [{"candidate": {"text": "a"}}]}, 422, "row 1: cannot use 'candidate'"),
        ("score", {"rows": [ROW | {"x" * 20_000: 1}]}, 422, "limit is 20,000"),
        ("score", {"rows": [ROW], "model": "roberta-base"}, 422, "model"),
        ("score", {"rows": [ROW], "metrics": ["bleu"]}, 422, "Choose from: chrf."),
        ("score", {"rows": [ROW], "metrics": ["chrf:beta=1"]}, 422, "has no metric"),
        ("score", {"rows": [ROW], "metrics": ["\ud800"]}, 422, "metrics.0"),
        ("score", {"rows": [{"candidate": "a" * 2000, "references": many}]}, 422, "limit is 1,000,000"),
        ("score", {"rows": [{"candidate": "a" * 1_000_000}]}, 413, "limit of 1,000,000 bytes"),
        ("explain", {"row": {"candidate": "a"}}, 422, "no reference and no source"),
        ("explain", {"row": ROW | {"candidate": "a" * 20_000}}, 422, "limit is 20,000"),
        ("rerank", {"rows": [ROW]}, 422, "no column holds the candidates"),
        ("rerank", {"rows": [{"candidates": many[:101]}]}, 422, "10,100 pairs"),
        ("rerank", {"rows": [{"candidates": many, "reference": "a"}] * 11}, 422, "11,000 candidates"),
        ("rerank", {"rows": [{"candidates": [text * 100 for text in many[:90]]}]}, 422, "limit is 1,000,000"),
        ("rerank", {"rows": [{"candidates": ["a"]}], "score": "bleu"}, 422, "Choose from: chrf."),
        ("gate", {"rows": [ROW]}, 404, "--policy"),
    ]:
        content = body if isinstance(body, bytes) else json.dumps(body)
        answer = server.post(f"/v1/{route}", content=content, headers=JSON)
        (message,) = answer.json().values()
        assert answer.status_code == status and cause in message and "--column" not in message, (cause, message)
    assert (server.get("/v1/score").status_code, server.get("/v1/score").headers["allow"]) == (405, "POST")
    assert server.post("/v1/score", content=json.dumps({"rows": [ROW]})).status_code == 415
    assert server.sample("textgauge_batch_rows_count", metric="chrf") is None


@pytest.mark.parametrize("route", ["score", "explain", "rerank", "gate"])
def test_values_that_json_should_not_hold_come_back_as_strict_json(served, route):
    texts = '"candidates": ["a\\ud800", NaN]' if route == "rerank" else '"candidate": "a\\ud800\\u0000"'
    row = f'{{{texts}, "id": "\\udc00", "reference": 1e999, "source": NaN, "\\ud800": [-Infinity, "\\udfff"]}}'
    body = f'{{"row": {row}}}' if route == "explain" else f'{{"rows": [{row}]}}'
    answer = served(policy=policy_of(POLICY)).post(f"/v1/{route}", content=body, headers=JSON)
    text = json.dumps(json.loads(answer.content.decode(), parse_constant=pytest.fail), ensure_ascii=False)
    assert answer.status_code == 200 and "\ufffd" in text.encode().decode()


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_all_of_a_large_body_first_still_hears_why(served, monkeypatch, chunked):
    monkeypatch.setattr("textgauge.server.exchange._LINGER_SECONDS", 120)
    server, blocks = served(size=1000), [b" " * 500] * 4 + [b" " * 1_000_000] * 8
    connection = http.client.HTTPConnection(server.base_url.host, server.base_url.port)
    connection.request("POST", "/v1/score", blocks if chunked else b"".join(blocks), JSON | {"Connection": "close"})
    with connection.getresponse() as answer:
        assert answer.status == 413 and "1,000 bytes" in json.load(answer)["error"]
    assert server.sample("textgauge_queue_characters", queue="score") == 0


def test_a_token_guards_all_but_the_probes_and_the_page(served):
    server = served(token="s3cret")
    for wrong in (b"Bearer", b"Bearer s3cre", b"Bearer s3cret2", b"Basic s3cret", b"Bearer \xe9"):
        answer = server.post("/v1/score", json={"rows": [ROW]}, headers={b"Authorization": wrong})
        assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
    paths = ["/", "/health", "/ready", "/metrics", "/openapi.json", "/other"]
    assert [server.get(path).status_code for path in paths] == [200, 200, 200, 401, 401, 401]
    server.headers.update({"Authorization": "bearer s3cret", "Host": "scores.example"})
    assert server.score("a").is_success and "s3cret" not in server.get("/").text
    assert server.get("/openapi.json").json()["components"]["securitySchemes"]["token"]["scheme"] == "bearer"


@pytest.mark.parametrize("no_token", [False, True])
def test_without_a_token_no_page_of_another_site_gets_in(served, no_token):
    server = served(no_token=no_token)
    for host, origin, allowed in [
        ("localhost:8000", None, True),
        ("[::1]:8000", "http://[::1]:8000", True),
        ("127.0.0.1:8000", "http://127.0.0.1:8000", True),
        ("scores.example", None, no_token),
        ("localhost.other.example", None, no_token),
        ("other.example:8000", "http://other.example:8000", False),
        ("127.0.0.1:8000", "https://other.example", False),
        ("localhost:8000", "http://localhost:3000", False),
        ("localhost:8000", "null", False),
    ]:
        headers = {"Host": host} | ({"Origin": origin} if origin else {})
        answer = server.post("/v1/score", json={"rows": [ROW]}, headers=headers)
        assert answer.status_code == (200 if allowed else 403), (host, origin)


def test_each_server_counts_for_itself_with_few_labels(served):
    server, other = served(), served()
    server.ask("score", rows=[ROW, {"candidate": "a"}])
    server.get("/private-name")
    assert server.sample("textgauge_requests_total", route="/v1/score", status="200") == 1
    assert server.sample("textgauge_requests_total", route="other", status="404") == 1
    assert server.sample("textgauge_request_duration_seconds_bucket", route="/v1/score", le="+Inf") == 1
    assert server.sample("textgauge_unscored_rows_total", metric="chrf") == 1
    assert server.sample("textgauge_build_info", version=tg.__version__) == 1
    assert other.sample("textgauge_unscored_rows_total", metric="chrf") is None
    answer = server.get("/metrics")
    assert answer.headers["content-type"].startswith("text/plain; version=0.0.4") and "private" not in answer.text


def test_schemathesis_finds_no_failure_and_no_answer_that_openapi_does_not_describe(served):
    import schemathesis
    from hypothesis import HealthCheck, given, settings
    from hypothesis import strategies as st
    from schemathesis.specs.openapi import checks

    server = served(policy=policy_of(POLICY))
    schema = schemathesis.openapi.from_dict(server.get("/openapi.json").json())
    routes = [schema[f"/v1/{name}"]["POST"] for name in ("score", "explain", "rerank", "gate")]
    wanted = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.response_schema_conformance,
    ]
    statuses = set()

    @settings(max_examples=80, suppress_health_check=list(HealthCheck))
    @given(st.one_of([route.as_strategy(mode) for route in routes for mode in schemathesis.GenerationMode]))
    def ask(case):
        statuses.add(case.call_and_validate(server.url, checks=wanted, timeout=120).status_code)

    ask()
    assert {200, 422} <= statuses


def test_each_request_settles_for_itself_what_a_metric_compares_with(served):
    server, bare = served("json"), {"candidate": '{"total": 999}'}
    for rows, scores, settled in (
        ([bare, bare | {"reference": '{"total": 5}'}], [None, 0], "compare=true"),
        ([bare], [1], "compare=false"),
    ):
        answer = server.ask("score", rows=rows).json()
        assert [row["json"] for row in answer["rows"]] == scores
        assert settled in answer["summary"]["scores"]["json"]["signature"]


def test_a_message_names_a_requests_key_or_else_the_servers_flag(served):
    server = served("chrf")
    answer = server.ask("score", rows=[{"candidate": "<think>hm</think>a", "reference": "a"}]).json()
    assert "use the server's --keep-reasoning" in answer["summary"]["warnings"][0]
    assert '"fields": {"candidate": "NAME"}' in server.ask("score", rows=[{"text": "a"}]).json()["error"]


def test_records_get_the_same_answer_whether_or_not_they_share_their_keys(served):
    rows = [
        {"id": 7, "output": "<think>hm</think>a b", "reference": ["a b", "c"], "topic": None},
        {"id": None, "output": None, "reference": "a", "topic": "x"},
        {"id": "z", "output": 1.5, "reference": None, "topic": "y"},
    ]
    server = served("chrf", "exact")
    alike = server.ask("score", rows=rows).json()
    assert [(row["id"], row["exact"]) for row in alike["rows"]] == [("7", 1), ("2", 0), ("z", None)]
    assert server.ask("score", rows=[*rows[:2], rows[2] | {"extra": 1}]).json() == alike


def test_a_record_is_read_as_it_would_be_alone(served):
    server = served("exact", "chrf:against=source")
    grouped = [{"outputs": {key: "a"}, "reference": "a"} for key in ("answer", "text")]
    assert [row["exact"] for row in server.ask("score", rows=grouped, metrics=["exact"]).json()["rows"]] == [1, 1]
    passages = [
        {"actual_output": "a", "context": ["a"], "retrieval_context": None},
        {"actual_output": "a", "context": ["b"], "retrieval_context": ["a"]},
    ]
    assert [row["chrf"] for row in server.ask("score", rows=passages, metrics=["chrf"]).json()["rows"]] == [100, 100]
