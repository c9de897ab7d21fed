"""The page at `/`. It asks `/v1/explain` for the same HTML that a notebook shows."""

from importlib.resources import files

from textgauge.render.html import environment, policy_hash
from textgauge.server.limits import EXPLAINED_CHARACTERS


def page(*, needs_token: bool, most_characters: int = EXPLAINED_CHARACTERS) -> tuple[str, str]:
    """The HTML, and a Content-Security-Policy under which only its own script runs.

    `most_characters` is the server's limit on any request.
    """
    template, script = (
        files(__package__).joinpath(f"templates/page.{suffix}").read_text(encoding="utf-8") for suffix in ("html", "js")
    )
    policy = (
        f"default-src 'none'; script-src {policy_hash(script)}; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    limit = min(most_characters, EXPLAINED_CHARACTERS)
    html = (
        environment().from_string(template).render(script=script, policy=policy, needs_token=needs_token, limit=limit)
    )
    # A browser takes this last rule only from a header.
    return html.lstrip(), f"{policy}; frame-ancestors 'none'"
