"""Serves a bundled page with its content security policy."""

import secrets

from starlette.responses import HTMLResponse

from moodprint_clients.web.bundle import build_page

# Inline styles are allowed because OBS adds a source's custom CSS to the page.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline' data:; img-src data:; "
    "media-src 'self' blob:; connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'"
)
NO_FRAMING_POLICY = "frame-ancestors 'none'"


def build_page_response(name: str, *, allow_framing: bool = False) -> HTMLResponse:
    nonce = secrets.token_urlsafe(12)
    policy = CONTENT_SECURITY_POLICY.format(nonce=nonce) + ("" if allow_framing else f"; {NO_FRAMING_POLICY}")
    return HTMLResponse(build_page(name, nonce), headers={"Content-Security-Policy": policy})
