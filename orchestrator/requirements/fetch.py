"""Fetches a job's requirements from a file, a folder or a URL."""

import os
import re
import time
from pathlib import Path

from tierwork.config.errors import TierworkError
from tierwork.config.files import MAX_FILE_MB, read_bytes
from tierwork.orchestrator.requirements.to_text import CODE, SUFFIXES, to_text, unreadable
from tierwork.routing.project.paths import is_a

MAX_DOCUMENTS = 500
TIMEOUT = 30  # seconds, for each wait on the server and for the whole download

_LOGIN_URL = re.compile(r"\b(log[-_]?in|sign[-_]?in|servicelogin|sso|saml2?|oauth2?|authorize)\b", re.IGNORECASE)


def read_requirements(source: str) -> str:
    """The source's text, with a heading per document for a folder. It is never empty, and never cut.

    Any failure is a `TierworkError` that names the source and the cause.
    """
    if not source.strip():
        raise TierworkError(CODE, "The requirements have no name. Give a file, a folder or a URL.")
    if re.match(r"https?://", source, re.IGNORECASE):
        source, text = without_secrets(source), _from_url(source)
    elif "://" in source:
        raise unreadable(without_secrets(source), "only http and https URLs are read. Download it and name the file.")
    else:
        path = Path(os.path.expanduser(source))
        text = _from_folder(path) if os.path.isdir(path) else _from_file(path)
    if not text:
        raise unreadable(source, "it is empty. Write the requirements there, or name another source.")
    return text


def _from_file(path: Path) -> str:
    return to_text(read_bytes(path, CODE), str(path), is_html=path.suffix.lower() in (".html", ".htm"))


def _from_folder(folder: Path) -> str:
    documents, others = _contents(folder)
    sections = []
    for name in documents:
        if text := _from_file(folder / name):
            sections.append(f"# {name}\n\n{text}")
        if sum(map(len, sections)) > MAX_FILE_MB * 2**20:
            raise unreadable(str(folder), f"its text is past the limit of {MAX_FILE_MB} MB. Name a smaller folder.")
    if not sections:
        raise unreadable(str(folder), f"it holds no document with text in it ({', '.join(SUFFIXES)}).")
    if others:
        more = f" and {len(others) - 20} more" if len(others) > 20 else ""
        sections.append(f"(Also in the folder, but not read: {', '.join(others[:20])}{more}.)")
    return "\n\n".join(sections).encode(errors="replace").decode()  # a file's name need not be UTF-8


def _contents(folder: Path) -> tuple[list[str], list[str]]:
    """The folder's documents and its other files. A link that leads outside could send a secret to the model."""

    def refuse(error: OSError) -> None:
        raise unreadable(str(error.filename), f"{error.strerror}.")

    documents: list[str] = []
    others: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and not is_a("caches", f"{name}/"))
        for path in (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$"))):
            is_inside = path.is_file() and path.resolve().is_relative_to(folder.resolve())
            is_document = is_inside and path.suffix.lower() in SUFFIXES
            (documents if is_document else others).append(str(path.relative_to(folder)))
        if len(documents) > MAX_DOCUMENTS:
            raise unreadable(str(folder), f"it holds more than {MAX_DOCUMENTS} documents. Name a smaller folder.")
    return documents, others


def _from_url(url: str) -> str:
    import httpx2

    name = without_secrets(url)
    deadline = time.monotonic() + TIMEOUT
    content = bytearray()
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=TIMEOUT) as response:
            sent_to_login = _LOGIN_URL.search(response.url.host + response.url.path) and not _LOGIN_URL.search(name)
            if response.status_code in (401, 403) or (response.history and sent_to_login):
                raise unreadable(name, f"it needs a login (HTTP {response.status_code}). Save it and name the file.")
            if not response.is_success:
                raise unreadable(name, f"the server answered HTTP {response.status_code}. Check the address.")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_FILE_MB * 2**20:
                    raise unreadable(name, f"it is larger than the limit of {MAX_FILE_MB} MB.")
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("")
    except httpx2.TimeoutException as error:
        raise unreadable(name, f"it timed out after {TIMEOUT:g} seconds. Try again, or name a saved copy.") from error
    except httpx2.HTTPError as error:
        raise unreadable(name, f"the request failed: {error}. Check the address and the network.") from error
    except (httpx2.InvalidURL, UnicodeError):
        raise unreadable(name, "it is not a valid URL.") from None
    return to_text(bytes(content), name, "html" in response.headers.get("content-type", ""), response.charset_encoding)


def without_secrets(source: str) -> str:
    """A URL without its login and its query. A path stays as it is."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", source) if "://" in source else source
