import pytest


@pytest.fixture
def peers_left_out(monkeypatch):
    """Report beside cheap stand-ins, since the built-in models take longer to run than a tiny one does to train."""
    from support import TINY

    import textgauge as tg
    from textgauge.jobs.train import judge, rating

    monkeypatch.setattr(
        judge, "Judge", lambda name, **more: tg.Judge(name=name, **more) if more else tg.Exact(name=name)
    )
    monkeypatch.setattr(rating, "BERTScore", lambda: tg.BERTScore(model=TINY))
