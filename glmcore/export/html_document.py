"""A document as one HTML file, which loads nothing and runs nothing."""

import base64
import html
from pathlib import Path

from glmcore.charts.base import Chart
from glmcore.export.document import Block, Bullets, Document, Figure, Grid, Heading, Paragraph, printable
from glmcore.export.pictures import Picture, render_chart

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def html_file(document: Document) -> bytes:
    style = Path(__file__).with_name("report.css").read_text("utf-8")
    lines = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        f"<title>{_escape(document.title)}</title>\n<style>\n{style}</style>\n<main>",
        f'<h1>{_escape(document.title)}</h1>\n<p class="subtitle">{_escape(document.subtitle)}</p>',
        *map(_block_html, document.blocks),
        "</main>\n</html>\n",
    ]
    return "\n".join(lines).encode()


def _escape(text: str) -> str:
    return html.escape(printable(text))


def _block_html(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level + 1}>{_escape(text)}</h{level + 1}>"
        case Paragraph(text, lead, style):
            return f'<p class="{style}">{f"<b>{_escape(lead)}</b> " if lead else ""}{_escape(text)}</p>'
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{_escape(item)}</li>' for item in items)}</ul>"
        case Grid(caption, header, rows, right_aligned):
            body = "\n".join(_row_html("td", cells, right_aligned) for cells in rows)
            head = f"<caption>{_escape(caption)}</caption><thead>{_row_html('th', header, right_aligned)}</thead>"
            return f'<div class="scroll"><table>{head}<tbody>\n{body}</tbody></table></div>'
        case Figure(charts, caption):
            images = "".join(_image_html(chart, block.size) for chart in charts)
            return f"<figure><div>{images}</div><figcaption>{_escape(caption)}</figcaption></figure>"


def _image_html(chart: Chart | Picture, size: tuple[int, int]) -> str:
    kind, content = ("png", chart.png) if isinstance(chart, Picture) else ("svg+xml", render_chart(chart, "svg", *size))
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{_escape(chart.description)}" src="{source}">'


def _row_html(kind: str, cells: list[str], right_aligned: list[bool]) -> str:
    openings = (f'<{kind} class="figure">' if is_right else f"<{kind}>" for is_right in right_aligned)
    written = (f"{opening}{_escape(cell)}</{kind}>" for opening, cell in zip(openings, cells, strict=True))
    return f"<tr>{''.join(written)}</tr>"
