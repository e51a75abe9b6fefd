"""Draw the charts that arrive on standard input. It imports nothing of glmcore, so that it starts quickly."""

import pickle
import re
import sys
from contextlib import suppress
from typing import Any

PNG_SCALE, POINTS_PER_PIXEL = 3, 0.75


def render(spec: dict[str, Any], kind: str, dpi: int | None = None) -> bytes:
    import vl_convert

    if dpi and kind == "png":  # it takes a pixel for a point
        return vl_convert.vegalite_to_png(spec, scale=POINTS_PER_PIXEL, ppi=dpi, allowed_base_urls=[])
    if dpi and kind == "pdf":
        svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
        size = f'width="{spec["width"] * POINTS_PER_PIXEL}" height="{spec["height"] * POINTS_PER_PIXEL}"'
        return vl_convert.svg_to_pdf(re.sub(r'width="[\d.]+" height="[\d.]+"', size, svg, count=1))
    if kind == "svg":
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
    if kind == "pdf":
        return vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[])
    return vl_convert.vegalite_to_png(spec, scale=PNG_SCALE, allowed_base_urls=[])


if __name__ == "__main__":
    with suppress(EOFError):
        while True:
            pickle.dump(render(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
