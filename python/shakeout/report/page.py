"""One HTML file that needs no other. All text is escaped, and it runs no script."""

import base64
from collections.abc import Sequence
from html import escape

from .outputs import PAGE_START

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2.5rem }
.verdict { border-left: 4px solid #D55E00; background: #faf6f2; padding: .1rem 1rem }
.verdict p:first-child { font-weight: 600 }
.note { color: #555; font-size: .9rem }
.table { overflow-x: auto; margin-top: 1rem; overflow-wrap: normal }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #ddd }
pre { background: #f3f3f3; padding: .8rem; white-space: pre-wrap; user-select: all }
img { max-width: 100% }
"""


class Page:
    def __init__(self, title: str) -> None:
        self.parts = [
            PAGE_START + '<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n<h1>{escape(title)}</h1>",
        ]

    def heading(self, text: str) -> None:
        self.parts.append(f"<h2>{escape(text)}</h2>")

    def verdict(self, paragraphs: Sequence[str]) -> None:
        inner = "".join(f"<p>{escape(text)}</p>" for text in paragraphs)
        self.parts.append(f'<div class="verdict">{inner}</div>')

    def paragraph(self, text: str) -> None:
        self.parts.append(f"<p>{escape(text)}</p>")

    def note(self, text: str) -> None:
        self.parts.append(f'<p class="note">{escape(text)}</p>')

    def code(self, text: str) -> None:
        self.parts.append(f"<pre>{escape(text)}</pre>")

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """The first row has the headings."""
        lines = (
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for row, tag in zip(rows, ["th", *["td"] * (len(rows) - 1)], strict=True)
        )
        self.parts += ['<div class="table"><table>', *lines, "</table></div>"]

    def figure(self, png: bytes, description: str) -> None:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        self.parts.append(f'<img alt="{escape(description)}" src="{source}">')

    def html(self) -> str:
        return "\n".join([*self.parts, "</html>\n"])
