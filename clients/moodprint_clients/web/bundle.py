"""Builds each page as one HTML document, with its modules and styles inlined.

Every request to the daemon needs a token, and a saved overlay has no server, so a page fetches no code.
"""

import html
import json
from functools import cache
from pathlib import Path
from string import Template
from urllib.parse import quote

from moodprint_clients import looks
from moodprint_clients.web.options import BOOLEAN_VALUES, OPTIONS

STATIC_DIRECTORY = Path(__file__).with_name("static")


def build_page(name: str, nonce: str = "", address: str = "") -> str:
    """Build the page in `static/<name>/`. A page that is saved to a file needs its URL as `address`."""
    code = (
        f"<style>\n{_build_styles(name)}</style>\n"
        f'<script nonce="{nonce}" type="importmap">{_build_import_map(name)}</script>\n'
        f'<script nonce="{nonce}" type="module">import "{name}/main.js";</script>'
    )
    icon = _build_data_url("image/svg+xml", _read_text(STATIC_DIRECTORY / "icon.svg"))
    template = Template(_read_text(STATIC_DIRECTORY / name / "page.html"))
    return template.substitute(code=code, icon=icon, address=html.escape(address))


def _list_files(page_name: str, pattern: str) -> list[Path]:
    """Return the page's files that match `pattern`. The overlay is transparent, so it omits `theme/`."""
    directory_names = ["shared", page_name] if page_name == "overlay" else ["shared", "theme", page_name]
    return [path for name in directory_names for path in sorted((STATIC_DIRECTORY / name).glob(pattern))]


@cache
def _build_import_map(page_name: str) -> str:
    sources = {
        path.relative_to(STATIC_DIRECTORY).as_posix(): _read_text(path)
        for path in _list_files(page_name, "*.js")
    }
    sources["shared/constants.js"] = _build_constants_module()
    imports = {
        specifier: _build_data_url("text/javascript", f"{source}\n//# sourceURL={specifier}")
        for specifier, source in sources.items()
    }
    return json.dumps({"imports": imports}, indent=0)


@cache
def _build_styles(page_name: str) -> str:
    return "\n".join([_build_color_styles(), *map(_read_text, _list_files(page_name, "*.css"))])


def _build_constants_module() -> str:
    """Export the constants of `looks` and the overlay's options to JavaScript."""
    constants = {name: value for name, value in vars(looks).items() if name.isupper()}
    constants |= {"OPTIONS": OPTIONS, "BOOLEAN_VALUES": BOOLEAN_VALUES}
    return "".join(f"export const {name} = {json.dumps(value)};\n" for name, value in constants.items())


def _build_color_styles() -> str:
    """Set `--emotion` (text) and `--fill` on `[data-emotion]`, and `--speaker` on `[data-color]`."""
    speaker_colors = {f"speaker-{index}": color for index, color in enumerate(looks.SPEAKER_COLOURS)}
    colors = looks.EMOTION_COLOURS | speaker_colors
    on_light = "".join(f"--{name}:{color.on_light};" for name, color in colors.items())
    on_dark = "".join(f"--{name}:{color.on_dark};" for name, color in colors.items())
    rules = [
        f':root,[data-shade="light"]{{{on_light}}}',
        f'[data-shade="dark"]{{{on_dark}}}',
        f"@media (prefers-color-scheme:dark){{:root{{{on_dark}}}}}",
        *(
            f'[data-emotion="{label}"]{{--emotion:var(--{label});--fill:{color.on_dark}}}'
            for label, color in looks.EMOTION_COLOURS.items()
        ),
        *(f'[data-color="{index}"]{{--speaker:var(--{name})}}' for index, name in enumerate(speaker_colors)),
    ]
    return "".join(rules)


def _build_data_url(media_type: str, text: str) -> str:
    return f"data:{media_type};charset=utf-8,{quote(text)}"


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
