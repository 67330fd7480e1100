"""Turns a document into text. Each library is imported on use, since most commands read no document."""

import io
import logging
import re
import zipfile
from typing import TYPE_CHECKING

from tierwork.config.errors import TierworkError
from tierwork.config.files import decode

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

CODE = "unreadable-requirements"
SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc", ".feature", ".docx", ".pdf", ".html", ".htm")
MAX_PAGES = 2_000
MAX_UNPACKED_MB = 50

_LOGIN_PAGE_CHARACTERS = 2_000  # a longer page is a document, even with a login box in its corner
_LOGIN_TITLE = re.compile(r"\b(log|sign) ?(in|on)\b|登录", re.IGNORECASE)
_OTHER_FORMAT = "Save it as Markdown, text, docx, PDF or HTML."


def unreadable(name: str, cause: str) -> TierworkError:
    return TierworkError(CODE, f"Cannot read the requirements in {name}: {cause}")


def to_text(content: bytes, name: str, is_html: bool, charset: str | None = None) -> str:
    """The text of a PDF, docx, HTML or text document, which may be empty. Content counts for more than the name."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise unreadable(name, f"it is an encrypted or an old Office file. {_OTHER_FORMAT}")
    try:
        if content.lstrip().startswith(b"%PDF-"):
            text = _pdf(content, name)
        elif content.startswith(b"PK\x03\x04"):
            text = _docx(content, name)
        elif is_html or content.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
            text = _html(content, name, charset)
        else:
            text = decode(content.decode(charset).encode() if charset else content, name, CODE)
    except TierworkError:
        raise
    except Exception as error:  # on a damaged file these libraries raise errors of every kind
        raise unreadable(name, f"it is damaged ({error!s:.200}). Export it again.") from error
    if "\0" in text:
        raise unreadable(name, f"it is not a text document. {_OTHER_FORMAT}")
    return text.strip()


def _pdf(content: bytes, name: str) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports every defect that it repairs
    try:
        pages = pypdf.PdfReader(io.BytesIO(content)).pages
        if len(pages) > MAX_PAGES:
            raise unreadable(name, f"it has more than the limit of {MAX_PAGES:,} pages.")
        texts = [page.extract_text().replace("\0", "").strip() for page in pages]
    except (pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError) as error:
        raise unreadable(name, "the PDF is encrypted. Save a copy with no password.") from error
    if not any(texts):
        raise unreadable(name, "the PDF has no text; it may be scanned. Run OCR on it, or name its source.")
    text = "\n\n".join(text or f"(Page {n} has no text; it may be a picture.)" for n, text in enumerate(texts, 1))
    return text.encode(errors="replace").decode()  # a font's own table can yield half a surrogate pair


def _docx(content: bytes, name: str) -> str:
    import mammoth  # type: ignore[import-untyped]
    from bs4 import BeautifulSoup

    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    if not any(part.filename.startswith("word/") for part in parts):
        raise unreadable(name, f"it is an archive, but not a Word document. {_OTHER_FORMAT}")
    if sum(part.file_size for part in parts if "/media/" not in part.filename) > MAX_UNPACKED_MB * 2**20:
        raise unreadable(name, f"it unpacks to more than the limit of {MAX_UNPACKED_MB} MB.")
    html = mammoth.convert_to_html(io.BytesIO(content), convert_image=mammoth.images.img_element(lambda _: {})).value
    return _markdown(BeautifulSoup(html, "html.parser"))


def _html(content: bytes, name: str, charset: str | None) -> str:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(content, "html.parser", from_encoding=charset)
    titled_login = page.title and _LOGIN_TITLE.search(page.title.get_text())
    asks_to_log_in = page.select_one("input[type=password i]") or (titled_login and page.select_one("form, input"))
    has_scripts = page.script is not None
    for element in page.select("script, style, noscript, template, svg, title"):
        element.decompose()
    if asks_to_log_in and len(page.get_text(" ", strip=True)) < _LOGIN_PAGE_CHARACTERS:
        raise unreadable(name, "it is a login page. Log in, save the document and name the file.")
    text = _markdown(page)
    if has_scripts and not text:
        raise unreadable(name, "the page is empty until its scripts run. Save it from a browser and name the file.")
    return text


def _markdown(page: "BeautifulSoup") -> str:
    from markdownify import MarkdownConverter

    for image in page.select("img"):  # its address may be megabytes of inline data
        image.replace_with(f"(Picture: {image['alt']})" if image.get("alt") else "")
    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False)
    return converter.convert_soup(page).strip()
