"""Serves thumbnails and regions of the images in a folder, as JPEG.

    IMAGE_DIR=/srv/images gunicorn --threads 8 server:app
    GET /thumbnail/NAME?size=400
    GET /region/NAME?x=0&y=0&width=512&height=512&page=0

Nothing here names the module: with it installed, the same calls are faster.
"""

import os
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import pyvips

FOLDER = Path(os.environ["IMAGE_DIR"]).resolve()
MAX_SIZE = 2048

# No slash, no leading dot, and no brackets, which libvips would read as load options.
ROUTE = re.compile(r"/(thumbnail|region)/(\w[\w.-]{0,200}\.(?:jph|jhc|jp2|j2c|j2k))", re.ASCII)

# Requests seldom repeat, and a cached load would keep its memory.
pyvips.cache_set_max(0)


def number(query: dict[str, str], name: str, default: int, low: int, high: int) -> int:
    text = query.get(name, str(default))
    if not re.fullmatch("[0-9]{1,10}", text) or not low <= int(text) <= high:
        raise ValueError(f"{name} must be from {low} to {high}")
    return int(text)


def thumbnail(path: Path, query: dict[str, str]) -> pyvips.Image:
    return pyvips.Image.thumbnail(str(path), number(query, "size", 400, 1, MAX_SIZE), size="down")


def region(path: Path, query: dict[str, str]) -> pyvips.Image:
    image = pyvips.Image.new_from_file(str(path))
    if page := number(query, "page", 0, 0, image.get_n_pages() - 1):
        image = pyvips.Image.new_from_file(str(path), page=page)
    x, y = number(query, "x", 0, 0, image.width - 1), number(query, "y", 0, 0, image.height - 1)
    width, height = (number(query, side, 512, 1, MAX_SIZE) for side in ("width", "height"))
    return image.crop(x, y, min(width, image.width - x), min(height, image.height - y))


def respond(environ: dict[str, Any]) -> tuple[HTTPStatus, bytes]:
    route = ROUTE.fullmatch(environ["PATH_INFO"])
    if not route or (path := (FOLDER / route[2]).resolve()).parent != FOLDER or not path.is_file():
        return HTTPStatus.NOT_FOUND, b"no such image\n"
    try:
        view = thumbnail if route[1] == "thumbnail" else region
        return HTTPStatus.OK, view(path, dict(parse_qsl(environ["QUERY_STRING"]))).jpegsave_buffer(Q=85)
    except ValueError as error:
        return HTTPStatus.BAD_REQUEST, f"{error}\n".encode()
    except pyvips.Error as error:
        print(path, error, file=environ["wsgi.errors"])
        return HTTPStatus.UNPROCESSABLE_ENTITY, b"the image cannot be read\n"


def app(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    status, body = respond(environ)
    kind = "image/jpeg" if status == HTTPStatus.OK else "text/plain"
    start_response(f"{status.value} {status.phrase}", [("Content-Type", kind), ("Content-Length", str(len(body)))])
    return [body]
