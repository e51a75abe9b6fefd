"""A document as a Word file, in named styles that its owner can change."""

import io
from itertools import zip_longest
from typing import Any

from glmcore.export.document import Block, Bullets, Document, Figure, Grid, Heading, Paragraph, printable
from glmcore.export.pictures import Picture, render_chart

POINT = 12_700  # Word's lengths are in English Metric Units
PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 595 * POINT, 842 * POINT, 62 * POINT
TEXT_WIDTH = PAGE_WIDTH - 2 * MARGIN
WIDEST_TABLE, WIDEST_CELL = 108, 24  # in characters. Word also refuses a table of more than 63 columns.
NARROWEST = 7  # characters, so that a short heading is not broken when the others crowd it
INK, ACCENT, QUIET = "1D232B", "1F4E79", "59626E"
# Size, colour, and the space before and after, in points.
_STYLES = {
    "Normal": (10.5, INK, 0, 7),
    "Title": (22, INK, 0, 4),
    "Subtitle": (12, QUIET, 0, 10),
    "Heading 1": (14, ACCENT, 16, 5),
    "Heading 2": (11.5, ACCENT, 11, 3),
    "Caption": (9.5, INK, 9, 4),
    "Cell": (9, INK, 2, 2),
    "Note": (9, QUIET, 5, 9),
    "Code": (9.5, INK, 2, 9),
}


def word_file(document: Document) -> bytes:
    file = _styled_document()
    file.core_properties.title = printable(document.title)[:250]
    for text, style in ((document.title, "Title"), (document.subtitle, "Subtitle")):
        if text:
            file.add_paragraph(printable(text), style)
    is_after_table = False
    for block, following in zip_longest(document.blocks, document.blocks[1:]):
        _add_block(file, block)
        if isinstance(block, Paragraph) and block.style == "body" and isinstance(following, Grid):
            file.paragraphs[-1].paragraph_format.keep_with_next = True
        if is_after_table and isinstance(block, Paragraph) and block.style == "body":
            file.paragraphs[-1].paragraph_format.space_before = 8 * POINT
        is_after_table = isinstance(block, Grid)
    file.save(content := io.BytesIO())
    return content.getvalue()


def _styled_document() -> Any:
    import docx
    from docx.enum.style import WD_STYLE_TYPE
    from docx.shared import Pt, RGBColor

    file: Any = docx.Document()
    file.core_properties.author = file.core_properties.comments = ""
    page = file.sections[0]
    page.page_width, page.page_height = PAGE_WIDTH, PAGE_HEIGHT
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = MARGIN
    for name, (size, colour, before, after) in _STYLES.items():
        style = file.styles[name] if name in file.styles else file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.name = "Consolas" if name == "Code" else "Calibri"
        style.font.size, style.font.color.rgb, style.font.italic = Pt(size), RGBColor.from_string(colour), False
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1.08
    footer = page.footer.paragraphs[0]
    footer.alignment = 1
    footer._p.append(_xml_element('<w:fldSimple {} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'))
    return file


def _xml_element(template: str) -> Any:
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    return parse_xml(template.format(nsdecls("w")))


def _add_block(file: Any, block: Block) -> None:
    match block:
        case Heading(text, level):
            file.add_heading(printable(text), level)
        case Paragraph(text, lead, style):
            paragraph = file.add_paragraph(style="Normal" if style == "body" else style.capitalize())
            if lead:
                paragraph.add_run(printable(lead) + " ").bold = True
            paragraph.add_run(printable(text))
        case Bullets(items):
            for item in items:
                file.add_paragraph(printable(item), "List Bullet")
        case Grid():
            for piece in block.split_to_fit(WIDEST_TABLE, WIDEST_CELL):
                _add_table(file, piece)
        case Figure(charts, caption):
            width = TEXT_WIDTH if len(charts) == 1 else TEXT_WIDTH // 2 - 2 * POINT
            for start in range(0, len(charts), 2):
                paragraph = file.add_paragraph()
                spacing = paragraph.paragraph_format
                spacing.keep_with_next, spacing.space_before, spacing.space_after = True, 10 * POINT, 0
                for chart in charts[start : start + 2]:
                    png = chart.png if isinstance(chart, Picture) else render_chart(chart, "png", *block.size)
                    shape = paragraph.add_run().add_picture(io.BytesIO(png), width)
                    shape._inline.attrib.update({"distL": "0", "distR": "0"})  # or LibreOffice adds margins
                    shape._inline.docPr.set("descr", printable(chart.description))
            file.add_paragraph(printable(caption), "Note")


def _add_table(file: Any, grid: Grid) -> None:
    """Add the table with three horizontal rules and no others, as journals print them."""
    file.add_paragraph(printable(grid.caption), "Caption").paragraph_format.keep_with_next = True
    table = file.add_table(0, len(grid.header))
    table.autofit = False
    margins = '<w:tblCellMar {}><w:left w:w="50" w:type="dxa"/><w:right w:w="50" w:type="dxa"/></w:tblCellMar>'
    table._tbl.tblPr.insert_element_before(_xml_element(margins), "w:tblLook")
    needs = [
        min(max(width, min(len(title), 16 * (len(grid.header) < 7))), 60) + 2
        for width, title in zip(grid.column_widths(), grid.header, strict=True)
    ]
    # Figures must not wrap, so long text gives way first.
    wraps = [need > WIDEST_CELL + 2 and not figure for need, figure in zip(needs, grid.right_aligned, strict=True)]
    fixed = sum(need for need, wrapped in zip(needs, wraps, strict=True) if not wrapped)
    squeeze = min(max(WIDEST_TABLE - fixed, WIDEST_CELL) / max(sum(needs) - fixed, 1), 1)
    shares = [need * squeeze if wrapped else need for need, wrapped in zip(needs, wraps, strict=True)]
    shares = [max(share, NARROWEST * sum(shares) / WIDEST_TABLE) for share in shares]
    for column, share in zip(table.columns, shares, strict=True):
        column.width = int(TEXT_WIDTH * share / sum(shares))
    style = file.styles["Cell"].style_id
    for i, texts in enumerate([grid.header, *grid.rows]):
        row = table.add_row()
        row._tr.get_or_add_trPr().append(_xml_element("<w:cantSplit {}/>"))
        if i == 0:
            row._tr.trPr.append(_xml_element("<w:tblHeader {}/>"))
        sides = ("top", "bottom") if i == 0 else ("bottom",) if i == len(grid.rows) else ()
        rules = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="{INK}"/>' for side in sides)
        for j, (cell, text, figure) in enumerate(zip(row.cells, texts, grid.right_aligned, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph._p.style, paragraph.alignment = style, 2 if figure else 0
            paragraph.paragraph_format.keep_with_next = i < len(grid.rows) <= 15
            if j and grid.right_aligned[j - 1] and not figure:
                paragraph.paragraph_format.left_indent = 6 * POINT
            paragraph.add_run(printable(text)).bold = i == 0 or None
            if rules:
                cell._tc.get_or_add_tcPr().append(_xml_element(f"<w:tcBorders {{}}>{rules}</w:tcBorders>"))
