"""`textgauge mcp`, through the official SDK's client."""

import asyncio
import json
import os
import sys
import time
from dataclasses import replace

import pytest
import sacrebleu
from fake_llm import FakeLLM
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters
from support import DATA, TINY, Length, sentences, write_rows

import textgauge as tg
from textgauge.analysis.policy import policy_of
from textgauge.core.explanation import Claim, Findings
from textgauge.core.settings import settings_of
from textgauge.integrations._mcp import allowed, tools
from textgauge.integrations._mcp.allowed import AllowedFiles, AllowedMetrics
from textgauge.integrations._mcp.server import Server
from textgauge.metrics.registry import all_metrics, as_metrics

SMALL = f"bertscore:model={TINY},layer=2"
REFERENCES = sentences(30, 1)
NEW = [other if i % 2 else REFERENCES[i] for i, other in enumerate(sentences(30, 2))]
ROWS = [{"candidate": text, "references": ["the cat sat"]} for text in ("the cat sat", "a dog")]
OUTSIDE = "model encoder trust_remote_code idf_corpus baseline schema required_file forbidden_file".split()
OUTSIDE += ["facts_model", "relevance_model"]


class Refused(Exception):
    pass


def content(result):
    if result.is_error:
        raise Refused(result.content[0].text)
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


def server(root, metrics=("chrf",), policy=None, quote_files=False):
    menu, folder = AllowedMetrics(as_metrics(metrics)), AllowedFiles(root, quote_files)
    return Server(tools.Tools(menu, folder, policy and policy_of(policy)))


def call(server, tool, **arguments):
    async def run():
        async with Client(server) as client:
            return await client.call_tool(tool, arguments)

    return content(asyncio.run(run()))


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    write_rows(folder / "base.jsonl", REFERENCES, REFERENCES, topic=["a", "b"] * 15)
    write_rows(folder / "new.jsonl", NEW, REFERENCES, topic=["a", "b"] * 15)
    return folder


def test_a_real_client_calls_each_tool_over_stdio(root):
    (root / "policy.toml").write_text('accept = ["chrf >= 80"]\nreject = ["chrf < 20"]\n')
    arguments = ["-m", "textgauge", "mcp", "-m", SMALL, "--policy", "policy.toml"]
    parameters = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ), cwd=root)
    asked = {"question": "What is the capital of France?", "references": "Paris"}
    answers = [asked | {"candidate": "It is Paris."}, asked | {"candidate": "It is Lyon."}, {"candidate": "Paris"}]
    calls = {
        "score": {"data": ROWS},
        "explain": {"candidate": "the cat sat on a volcano", "references": "the cat sat", "metrics": ["chrf"]},
        "judge": {"rows": answers},
        "compare": {"base": "base.jsonl", "new": "new.jsonl", "max_drop": {"chrf": 1}},
        "gate": {"rows": [*ROWS, {"candidate": "no reference"}]},
    }

    async def run():
        async with Client(parameters) as client:
            listed = (await client.list_tools()).tools
            refused = await client.call_tool("score", {"data": "absent.jsonl"})
            return listed, refused, await asyncio.gather(*(client.call_tool(*item) for item in calls.items()))

    listed, refused, results = asyncio.run(run())
    score, explain, judge, compare, gate = map(content, results)
    assert [tool.name for tool in listed if tool.description and tool.annotations.read_only_hint] == list(calls)
    assert refused.is_error
    assert "no file or run 'absent.jsonl'" in refused.content[0].text
    expected = tg.score(["the cat sat", "a dog"], ["the cat sat"] * 2, SMALL)["bertscore.f1"]
    assert score["scores"]["bertscore.f1"]["value"] == pytest.approx(expected.mean(), abs=1e-4)
    assert [row["candidate"] for row in score["worst"]] == ["a dog", "the cat sat"]
    assert "volcano" in explain["unsupported"][0]["text"]
    assert [row["verdict"] for row in judge["rows"]] == ["correct", "wrong", "unscored"]
    assert [bool(row.get("reason")) for row in judge["rows"]] == [True, True, False]
    assert (compare["verdict"], compare["comparisons"][0]["change"]) == ("fail", "worse")
    assert [row["decision"] for row in gate["rows"]] == ["accept", "reject", "undecided"]


def test_a_missing_extra_gives_its_install_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    done = command("mcp")
    assert (done.status, done.out) == (2, "")
    assert "pip install 'textgauge[mcp]'" in done.err


@pytest.mark.parametrize("flags", [("-m", "chfr"), ("--policy", "absent.toml"), ("--root", "absent")])
def test_the_operators_mistakes_stop_it_at_the_start(command, flags):
    done = command("mcp", *flags)
    assert (done.status, done.out) == (2, "")
    assert flags[1] in done.err


def test_no_model_is_opened_until_a_tool_needs_it(root):
    missing = f"bertscore:model={root / 'absent'}"
    started = server(root, [missing], {"metrics": [missing], "accept": ["bertscore.f1 > 0"]})
    assert call(started, "score", data=ROWS, metrics=["exact"])["scores"]["exact"]["value"] == 0.5
    with pytest.raises(Refused, match="absent"):
        call(started, "gate", rows=ROWS)


def test_a_file_its_run_and_its_lines_have_the_same_summary(root, command):
    for name, texts in (("new.txt", NEW), ("references.txt", REFERENCES)):
        (root / name).write_text("\n".join(texts), encoding="utf-8")
    assert command("score", root / "new.jsonl", "-m", "chrf", "--out", root / "run").status == 0
    found = call(server(root), "score", data="new.jsonl", by="topic", top=2)
    assert found == call(server(root), "score", data=str(root / "run"), by="topic", top=2)
    lines = call(server(root, quote_files=True), "score", data="new.txt", references_file="references.txt", top=2)
    assert (lines["scores"], lines["worst"]) == (found["scores"], found["worst"])
    each = [sacrebleu.sentence_chrf(c, [r]).score for c, r in zip(NEW, REFERENCES, strict=True)]
    assert found["scores"]["chrf"]["value"] == pytest.approx(sacrebleu.corpus_chrf(NEW, [REFERENCES]).score, 1e-4)
    assert [row["scores"]["chrf"] for row in found["worst"]] == pytest.approx(sorted(each)[:2], 1e-4)
    assert [part["slice"] for part in found["slices"]] == ["b", "a"]
    with pytest.raises(Refused, match="has its scores already"):
        call(server(root), "score", data="run", metrics=["wer"])


def test_the_worst_rows_follow_the_scores_direction_and_show_the_unscored(root):
    found = call(server(root), "score", data=[*ROWS, {"candidate": "x", "id": 7}], metrics=["wer"], top=2)
    assert [(row["id"], row["scores"]["wer"]) for row in found["worst"]] == [("2", 1), ("7", None)]
    assert (found["scores"]["wer"]["unscored"], found["scores"]["wer"]["higher_is_better"]) == (1, False)


def test_compare_takes_rows_files_and_runs_alike(root, command):
    assert command("score", root / "base.jsonl", "-m", SMALL, "-m", "chrf", "--out", root / "run").status == 0
    rows = [json.loads(line) for line in (root / "new.jsonl").read_text().splitlines()]
    expected = tg.compare(root / "run", root / "new.jsonl").summary["comparisons"]
    for base, new in (("run", "new.jsonl"), ("run", rows), ("base.jsonl", "new.jsonl")):
        found = call(server(root, [SMALL, "chrf"]), "compare", base=base, new=new, by="topic")
        assert [entry["delta"] for entry in found["comparisons"]] == pytest.approx([e["delta"] for e in expected], 1e-4)
        assert (found["verdict"], found["ranked_by"]["score"]) == (None, "bertscore.f1")
        assert [(part["value"], part["change"]) for part in found["slices"]] == [("b", "worse"), ("a", None)]


def test_an_explanation_gives_only_the_doubtful_claims_with_their_evidence(root, monkeypatch):
    claims = [
        Claim("candidate", 0, 8, "contradicted", 0.01, (0, 6), "50 where the source has 15"),
        Claim("candidate", 9, 14, "supported", 0.9),
    ]
    monkeypatch.setattr("textgauge.jobs.explain.word_overlap", lambda *_: Findings.of_claims(claims, against="source"))
    texts = {"candidate": "Take 50. Rest.", "source": "Use 15 and rest."}
    (claim,) = call(server(root), "explain", **texts, metrics=["chrf:against=source"])["claims"]
    assert list(claim.values()) == ["candidate", "Take 50.", "contradicted", "Use 15", "50 where the source has 15"]


@pytest.mark.parametrize("text", ['{"a":  1}', "[1, 2]", "null", "1.50"])
def test_a_reference_that_spells_out_json_stays_a_text(root, text):
    assert call(server(root), "explain", candidate=text, references=text)["scores"] == {"chrf": 100}


def test_gate_takes_lines_only_where_the_operator_gave_no_policy(root):
    found = call(server(root), "gate", rows=ROWS, accept=["rouge.l>=0.9", "chrf++ > 1"], reject=["exact == 0"])
    assert [(row["decision"], row["stage"]) for row in found["rows"]] == [("accept", "exact"), ("reject", "exact")]
    with pytest.raises(Refused, match="no policy"):
        call(server(root), "gate", rows=ROWS)
    with pytest.raises(Refused, match="operator's policy"):
        call(server(root, policy={"accept": ["exact == 1"]}), "gate", rows=ROWS, accept=["chrf >= 0"])


def test_results_stay_short_and_say_what_they_leave_out(root):
    rows = [{"candidate": "word " * 400, "references": ["other " * 300] * 3, "kind": n} for n in range(50)]
    found = call(server(root), "score", data=rows, metrics=["exact"], by="kind", top=10)
    assert len(json.dumps(found)) < 15_000
    assert found["worst"][0]["candidate"].endswith("[1,600 more characters]")
    assert found["slices"][-1] == "[30 more]"


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("score", {"data": ROWS * 2}, "rows, and the limit is 3.*--out RUN"),
        ("compare", {"base": "base.jsonl", "new": "new.jsonl"}, "rows, and the limit is 3"),
        ("gate", {"rows": ROWS * 11}, "at most 20"),
        ("score", {"data": ROWS, "top": 11}, "less than or equal to 10"),
        ("score", {"data": ROWS, "metric": "wer"}, "Did you mean 'metrics'"),
        ("score", {"data": []}, "no rows"),
        ("score", {"data": [{"text": "a"}]}, "candidate"),
        ("score", {"data": [{"candidate": "a"}]}, "chrf needs references"),
        ("score", {"data": ROWS, "columns": {"candidate": "x"}}, "are for files"),
        ("score", {"data": "The cat sat. " * 100}, "as a list of rows"),
        ("score", {"data": "-"}, "no file or run"),
        ("score", {"data": "a\0b"}, "no file or run"),
        ("score", {"data": "."}, "run"),
        ("explain", {"candidate": "a"}, "no reference and no source"),
    ],
)
def test_bad_calls_are_told_the_cause(root, monkeypatch, tool, arguments, words):
    monkeypatch.setattr(allowed, "ROW_LIMIT", replace(allowed.ROW_LIMIT, most=3))
    with pytest.raises(Refused, match=words):
        call(server(root), tool, **arguments)


def test_only_regular_files_under_the_root_are_read(root):
    beside = write_rows(root.parent / "beside.jsonl", ["a"], ["a"])
    (root / "link.jsonl").symlink_to(beside)
    os.mkfifo(root / "pipe")
    for path in ("../beside.jsonl", str(beside), "link.jsonl"):
        for arguments in ({"data": path}, {"data": "base.jsonl", "references_file": path}):
            with pytest.raises(Refused, match="is outside"):
                call(server(root), "score", **arguments)
    with pytest.raises(Refused, match="no file or run"):
        call(server(root), "score", data="pipe")


@pytest.mark.parametrize("spec", ["bertscore:Trust-Remote-Code=1", "judge:model=./folder", "llm", "function"])
def test_no_argument_can_choose_a_model_its_code_or_an_llm(root, spec):
    pair = {"base": ROWS, "new": ROWS}
    for tool, arguments in [
        ("score", {"data": ROWS, "metrics": [spec]}),
        ("explain", {"candidate": "a", "references": ["a"], "metrics": [spec]}),
        ("compare", pair | {"metrics": [spec]}),
        ("compare", pair | {"max_drop": {spec.replace("./", ""): 1}}),
        ("gate", {"rows": ROWS, "accept": ["chrf > 1"], "metrics": ["chrf", spec]}),
    ]:
        with pytest.raises(Refused, match=r"cannot set|not offered"):
            call(server(root), tool, **arguments)
    with pytest.raises(Refused, match="not offered"):
        call(server(root), "gate", rows=ROWS, accept=["llm >= 0.5"])


def test_every_setting_that_names_something_outside_is_closed_and_no_other():
    menu = AllowedMetrics([])
    for kind, metric in all_metrics().items():
        for key, setting in settings_of(metric).items():
            value = setting.words[0] if setting.words else {bool: "no", float: "0.5"}.get(setting.kind, "1")
            if key in OUTSIDE or kind in ("llm", "function"):
                with pytest.raises(tg.SettingsError, match=r"cannot set|not offered"):
                    menu.named([f"{kind}:{key}={value}"])
            else:
                assert menu.named([f"{kind}:{key}={value}"])[0].kind == kind


@given(st.lists(st.sampled_from([",", '"', "\\", "=", " ", "\n", "a", ",model=x", "name=", "lang="]), max_size=8))
def test_no_quoting_slips_a_setting_past(pieces):
    try:
        (metric,) = AllowedMetrics([]).named([f"bertscore:name={''.join(pieces)}"])
    except tg.SettingsError:
        return
    assert metric.model is None


def test_the_operators_metrics_are_offered_by_name():
    menu = AllowedMetrics([*as_metrics([f"{SMALL},name=Small,trust_remote_code=true"]), Length(extra=3)])
    assert menu.named(["Small:idf=true", "length"]) == [replace(menu.defaults[0], idf=True), Length(extra=3)]
    with pytest.raises(tg.SettingsError, match="cannot set model"):
        menu.named(["Small:model=other"])
    with pytest.raises(tg.SettingsError, match="are the operator's"):
        menu.named(["length:extra=0"])


def test_a_stored_run_cannot_choose_what_an_agent_may_not(root, command):
    (root.parent / "words.txt").write_text("valve\n")
    spec = f"terms:required_file={root.parent / 'words.txt'}"
    assert command("score", root / "base.jsonl", "-m", spec, "--out", root / "run").status == 0
    assert call(server(root, [spec]), "compare", base="run", new="new.jsonl")["comparisons"][0]["score"] == "terms"
    with pytest.raises(Refused, match="cannot be scored here as the run was"):
        call(server(root), "compare", base="run", new="new.jsonl")
    assert call(server(root), "compare", base="run", new="run")["comparisons"][0]["delta"] == 0
    assert AllowedMetrics([]).confined(tg.BERTScore(model="theirs", trust_remote_code=True, idf=True)) == tg.BERTScore(
        idf=True
    )
    with pytest.raises(tg.SettingsError, match="not offered"):
        AllowedMetrics([]).confined(Length())


def test_texts_go_only_to_the_operators_llm_and_within_the_policys_budget(root):
    answers = [{"candidate": text, "references": "Paris"} for text in ("Paris", "It is Paris", "Lyon")]
    with FakeLLM() as llm:
        started = server(root, ["chrf", llm.spec()], {"accept": ["exact == 1"], "llm": llm.settings(max_calls=2)})
        rounds = [call(started, "gate", rows=answers)["rows"] for _ in range(2)]
        assert [[row["decision"] for row in rows] for rows in rounds] == [
            ["accept", "accept", "reject"],
            ["accept", "undecided", "undecided"],
        ]
        assert call(started, "score", data=answers[1:], metrics=["llm"])["scores"]["llm"]["value"] == 0.5
        tg.score(REFERENCES[:1], REFERENCES[:1], llm.spec(), out=root / "run")
        llm.requests.clear()
        with pytest.raises(Refused, match="are the operator's"):
            call(started, "score", data=ROWS, metrics=[llm.spec(api_key_env="HOME")])
        for metrics in ([], ["llm"], [llm.spec()]):
            with pytest.raises(Refused, match="llm"):
                call(server(root), "compare", base="run", new="new.jsonl", metrics=metrics)
        assert llm.requests == []


def test_calls_that_come_together_take_turns(root):
    inside, most = [], []

    def watch(candidate):
        inside.append(candidate)
        time.sleep(0.01)
        most.append(len(inside))
        inside.pop()
        return 1

    async def run():
        async with Client(server(root, [watch])) as client:
            return await asyncio.gather(*(client.call_tool("score", {"data": ROWS}) for _ in range(4)))

    assert [content(result)["rows"] for result in asyncio.run(run())] == [2] * 4
    assert most == [1] * 8


SECRETS = {
    ".env": "KEY=hunter2\n",
    ".history/chat.jsonl": '{"candidate": "hunter2", "reference": "hunter2"}\n',
    "token.txt": "hunter2\n",
    "id_rsa": "hunter2\nhunter2,,\n",
    "logins.csv": "hunter2,password\nhunter2,hunter2\n",
    "account.json": '[{"id": "hunter2", "password": "hunter2"}]',
    "settings.json": '{"output": "dist", "target": "es6", "password": "hunter2"}',
    "keys.json": json.dumps({f"key{n}": "hunter2" for n in range(30)}, indent=1),
    "broken.jsonl": '{"candidate": "a", "reference": "a"}\n{"hunter2": 1, "hunter2": 2}\n',
}


@pytest.mark.parametrize("name", SECRETS)
def test_no_reply_and_no_error_quotes_a_file_that_is_not_plainly_rows(root, name):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_text(SECRETS[name])
    (root / "link.jsonl").symlink_to(root / name)
    started, named = server(root), {"columns": {"candidate": "password", "references": "password"}}
    for tool, arguments in [
        ("score", {"data": name}),
        ("score", {"data": "link.jsonl"}),
        ("score", {"data": name, "metrics": ["json"]}),
        ("score", {"data": name, "by": "password"}),
        ("score", {"data": name, "references_file": name}),
        ("score", {"data": name, **named}),
        ("score", {"data": name, "by": "password", **named}),
        ("compare", {"base": name, "new": name, **named}),
    ]:
        try:
            reply = call(started, tool, **arguments)
        except Refused as error:
            reply = error
        assert "hunter2" not in str(reply)


def test_rows_are_quoted_and_other_files_get_numbers_unless_the_operator_allows_more(root):
    assert call(server(root), "score", data="new.jsonl")["worst"][0]["candidate"] in NEW
    (root / "lines.txt").write_text("the cat\n")
    (root / ".env").write_text("the cat\n")
    lines = {"data": "lines.txt", "references_file": "lines.txt"}
    assert call(server(root), "score", **lines)["worst"] == [{"id": "1", "scores": {"chrf": 100}}]
    with pytest.raises(Refused, match="would show what a file holds"):
        call(server(root), "score", **lines, metrics=["regex:pattern=^the"])
    assert call(server(root, quote_files=True), "score", **lines)["worst"][0]["candidate"] == "the cat"
    with pytest.raises(Refused, match="is hidden"):
        call(server(root, quote_files=True), "score", data=".env", references_file=".env")


@pytest.mark.parametrize("limit", ["ROW_LIMIT", "CHARACTER_LIMIT"])
def test_a_run_is_limited_only_where_it_must_be_scored_again(root, monkeypatch, limit):
    tg.score(root / "new.jsonl", metrics="exact", out=root / "run")
    monkeypatch.setattr(allowed, limit, replace(getattr(allowed, limit), most=3))
    assert call(server(root), "compare", base="run", new="run")["comparisons"][0]["delta"] == 0
    with pytest.raises(Refused, match="the limit is 3"):
        call(server(DATA), "compare", base="run-v1-rev1", new="run-v1-rev1", metrics=["exact"])
