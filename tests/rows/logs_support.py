"""Small logs, in the shapes that their tools write."""

import json
import struct
import zlib

import pyarrow as pa


def completion(key, content="Nine.", finish="stop", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    body = {"id": "c", "object": "chat.completion", "created": 1772442000, "model": "m", "choices": [choice]}
    return output(key, body)


def output(key, body, code=200):
    return {"id": "batch_req_1", "custom_id": key, "response": {"status_code": code, "body": body}, "error": None}


def expired(key):
    return {"id": "batch_req_2", "custom_id": key, "response": None, "error": {"code": "x", "message": "Too late."}}


def request(key, **body):
    return {"custom_id": key, "method": "POST", "url": "/v1/chat/completions", "body": body}


def said(role, text, **more):
    return {"role": role, "parts": [{"type": "text", "content": text}], **more}


def chat(question="When?", answer="Nine.", wrap=json.dumps):
    """The attributes of a span."""
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": wrap([said("user", question)]),
        "gen_ai.output.messages": wrap([said("assistant", answer, finish_reason="stop")]),
    }


def export(*spans, failed=False):
    listed = [
        {
            "traceId": "ab" * 16,
            "spanId": f"{number:016x}",
            "endTimeUnixNano": "1772442000500000000",
            "attributes": _pairs(attributes),
            "status": {"code": 2, "message": "Timed out."} if failed else {},
        }
        for number, attributes in enumerate(spans, 1)
    ]
    resource = {"attributes": _pairs({"service.name": "shop"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": listed}]}]}


def printed(attributes, failed=False):
    return {
        "name": "chat",
        "context": {"trace_id": "0x" + "ab" * 16, "span_id": f"0x{1:016x}"},
        "start_time": "2026-03-02T09:00:00.000000Z",
        "end_time": "2026-03-02T09:00:00.500000Z",
        "status": {"status_code": "ERROR", "description": "Timed out."} if failed else {"status_code": "UNSET"},
        "attributes": attributes,
        "resource": {"attributes": {"service.name": "shop"}},
    }


def _pairs(mapping):
    return [{"key": key, "value": _wrapped(value)} for key, value in mapping.items()]


def _wrapped(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_wrapped, value))}}
    kind = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}[type(value)]
    return {kind: str(value) if kind == "intValue" else value}


def harness(**changes):
    return {
        "doc_id": 0,
        "doc": {"level": "easy"},
        "target": "4",
        "arguments": {"gen_args_0": {"arg_0": "Q: 2+2?", "arg_1": {"until": ["Q:"]}}},
        "resps": [["It is 4."]],
        "filtered_resps": ["4"],
        "filter": "none",
        "metrics": ["exact_match"],
        "exact_match": 1.0,
    } | changes


def sample(key, epoch=1, **changes):
    return {
        "id": key,
        "epoch": epoch,
        "input": "attachment://k",
        "target": "Nine",
        "output": {"completion": "At nine.", "choices": [{"message": {"content": "At nine."}, "stop_reason": "stop"}]},
        "scores": {"includes": {"value": "C"}},
        "metadata": {"topic": "hours"},
        "completed_at": "2026-03-02T10:00:00+01:00",
        "attachments": {"k": "When?"},
    } | changes


def header(epochs=1):
    return {"version": 2, "status": "success", "eval": {"task": "t", "model": "m", "config": {"epochs": epochs}}}


def archive(members, size=None):
    """A ZIP of JSON files in zstd, which zipfile cannot write. `size` is declared for the last in place of its own."""
    files = directory = b""
    for number, (name, value) in enumerate(members, 1):
        data, name = json.dumps(value).encode(), name.encode()
        packed = b"".join(pa.compress(frame, "zstd", asbytes=True) for frame in (data[:9], data[9:]))
        declared = size if size and number == len(members) else len(data)
        common = struct.pack("<5H3I2H", 63, 0, 93, 0, 33, zlib.crc32(data), len(packed), declared, len(name), 0)
        directory += b"PK\1\2\x3f\0" + common + struct.pack("<3H2I", 0, 0, 0, 0, len(files)) + name
        files += b"PK\3\4" + common + name + packed
    end = struct.pack("<4H2IH", 0, 0, len(members), len(members), len(directory), len(files), 0)
    return files + directory + b"PK\5\6" + end
