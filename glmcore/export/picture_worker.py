"""Draw the charts that arrive on standard input. It imports nothing of glmcore, so that it starts quickly."""

import pickle
import sys
from contextlib import suppress
from typing import Any

PNG_SCALE = 3


def render(spec: dict[str, Any], kind: str) -> bytes:
    import vl_convert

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
