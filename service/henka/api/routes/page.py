"""Routes that serve the web page's files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

FOLDER = Path(__file__).parents[2] / "web"
# These are listed here because some systems' MIME tables map .js to plain text.
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".html": "text/html",
}
_FILES = {path.relative_to(FOLDER).as_posix(): path for path in FOLDER.rglob("*.*")}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # otherwise an upgrade could mix old modules with new
}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> Response:
    return await page_file("index.html")


@router.get("/web/{name:path}")
async def page_file(name: str) -> Response:
    if not (path := _FILES.get(name)):
        raise HTTPException(404, "the page has no such file")
    return FileResponse(
        path, headers=_HEADERS, media_type=_MEDIA_TYPES.get(path.suffix, "text/plain")
    )
