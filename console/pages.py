"""The pages' HTML. None of the door's data is ever put into it: each page's script asks for that."""

import secrets
from functools import cache
from pathlib import Path
from string import Template

from starlette.responses import HTMLResponse

FOLDER = Path(__file__).parent
STATIC = f"/static/{secrets.token_hex(4)}"  # new for each run, so that browsers may keep what they fetch from it
TITLES = {"live": "Live", "people": "People", "attempts": "Attempts", "policy": "Policy", "display": "Display"}


def admin_page(name: str) -> HTMLResponse:
    marks = {name: ' aria-current="page"'}
    links = "".join(f'<a href="{page}"{marks.get(page, "")}>{title}</a>' for page, title in TITLES.items())
    main = _filled(name, capture=_filled("capture"))
    return _document(TITLES[name], _filled("admin", name=name, links=links, main=main))


def display_page() -> HTMLResponse:
    """With no way to any other page."""
    return _document("Door", _filled("kiosk"))


def notice(status: int, title: str, text: str) -> HTMLResponse:
    return _document(title, _filled("notice", title=title, text=text), status)


def _document(title: str, body: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(_filled("document", title=title, body=body), status)


@cache
def _filled(file: str, /, **parts: str) -> str:
    return Template((FOLDER / "pages" / f"{file}.html").read_text("utf-8")).substitute(parts, static=STATIC)
