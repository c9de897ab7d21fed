import pytest
from fake_llm import FakeLLM


@pytest.fixture
def llm(monkeypatch):
    """A scripted endpoint, with no wait between retries unless it asks for one."""
    monkeypatch.setattr("textgauge.models.llm.client.backoff", lambda _: 0)
    with FakeLLM() as server:
        yield server
