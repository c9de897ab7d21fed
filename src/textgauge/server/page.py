"""The page at `/`. It asks `/v1/explain` for the same HTML that a notebook shows."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def page(*, needs_token: bool) -> tuple[str, str]:
    """The HTML, and a Content-Security-Policy under which only its own script runs."""
    script = files(__package__).joinpath("templates/page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    loader = ChoiceLoader([PackageLoader(__package__), PackageLoader("textgauge.render")])
    template = Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template("page.html")
    html = template.render(script=script, policy=policy, needs_token=needs_token).lstrip()
    # A browser takes this last rule only from a header.
    return html, f"{policy}; frame-ancestors 'none'"
