"""Two defaults of the web server that would not keep one visitor's data to that visitor."""

import hmac
import secrets

from starlette.formparsers import MultiPartParser
from streamlit.runtime import memory_media_file_storage

_KEY = secrets.token_bytes(32)


def _file_id(data: bytes, mimetype: str, filename: str | None = None) -> str:
    digest = hmac.new(_KEY, repr((mimetype, filename)).encode(), "sha256")
    digest.update(data)
    return digest.hexdigest()


def protect_visitors() -> None:
    # Starlette spools an upload of over 1 MB to a temporary file.
    MultiPartParser.spool_max_size = 1 << 62
    # Streamlit shares downloads among all sessions under a hash of three samples of their bytes. Two visitors whose
    # files differ only elsewhere would get the same file, and anyone who could guess a file could work out its address.
    memory_media_file_storage._calculate_file_id = _file_id
