import io
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.requirements import fetch
from tierwork.orchestrator.requirements.fetch import read_requirements

LOGIN = b"<html><title>Wiki</title><form><input name=user><input type=Password></form>Welcome back</html>"


def pdf(*pages, password=None):
    writer = PdfWriter()
    for text in pages:
        page = writer.add_blank_page(200, 200)
        font = DictionaryObject({NameObject("/Subtype"): NameObject("/Type1")})
        font[NameObject("/BaseFont")] = NameObject("/Helvetica")
        page["/Resources"][NameObject("/Font")] = DictionaryObject({NameObject("/F1"): font})
        content = ContentStream(None, writer)
        content.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def archive(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr(name, content)
    return file.getvalue()


def docx(*cells):
    row = "".join(f"<w:tc><w:p><w:r><w:t>{cell}</w:t></w:r></w:p></w:tc>" for cell in cells)
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = f"<w:body><w:tbl><w:tr>{row}</w:tr></w:tbl></w:body>"
    return archive("word/document.xml", f'<w:document xmlns:w="{namespace}">{body}</w:document>')


def refusal(source):
    with pytest.raises(TierworkError) as caught:
        read_requirements(str(source))
    assert caught.value.code == "unreadable-requirements"
    return str(caught.value)


@pytest.fixture(scope="module")
def site():
    pages = {
        "/spec": (200, {"Content-Type": "text/html; charset=latin-1"}, "<h1>Café</h1>".encode("latin-1")),
        "/notes": (200, {"Content-Type": "text/plain; charset=gbk"}, "需求".encode("gbk")),
        "/download": (200, {"Content-Type": "application/octet-stream"}, pdf("Greet people")),
        "/moved": (302, {"Location": "/spec"}, b""),
        "/private": (302, {"Location": "/users/sign_in"}, b""),
        "/users/sign_in": (200, {"Content-Type": "text/html"}, b"<p>Continue with your company's account</p>"),
        "/wiki": (200, {"Content-Type": "text/html"}, LOGIN),
        "/denied": (403, {}, b""),
        "/loop": (302, {"Location": "/loop"}, b""),
        "/huge": (200, {}, b"x" * 21 * 2**20),
    }
    over = threading.Event()

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/silent":
                over.wait()
                return
            status, headers, body = pages.get(self.path, (404, {}, b""))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        over.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("需求 v2.md", "# 需求\r\n\r\nMāori\r\n".encode("utf-8-sig"), "# 需求\n\nMāori"),
        ("notes", "Māori".encode("utf-16"), "Māori"),
        ("spec.PDF", pdf("Greet people", ""), "Greet people\n\n(Page 2 has no text; it may be a picture.)"),
        ("spec.docx", docx("user_id", "Māori"), "|  |  |\n| --- | --- |\n| user_id | Māori |"),
        (
            "a.htm",
            b"<script>x()</script><h2>Aim</h2><ul><li><img src='data:,1' alt=Map></ul>",
            "## Aim\n\n- (Picture: Map)",
        ),
        ("login.html", b"<title>Log in</title><p>Ask for a password.</p>", "Ask for a password."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_document_becomes_text(tmp_path, name, content, text):
    (tmp_path / name).write_bytes(content)

    assert read_requirements(str(tmp_path / name)) == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b" \n", "empty"),
        (pdf(""), "scanned"),
        (pdf("Secret", password="pw"), "encrypted"),
        (pdf("Cut short")[:100], "damaged"),
        (docx("Cut short")[:100], "damaged"),
        (archive("xl/workbook.xml", ""), "not a Word document"),
        (archive("word/document.xml", " " * 51 * 2**20), "unpacks to more"),
        (b"\xd0\xcf\x11\xe0", "old Office file"),
        (b"\x7fELF\0\0", "not a text document"),
        (LOGIN, "login page"),
        (b"<html><div id=app></div><script src=app.js></script>", "scripts run"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "spec"
    if content:
        path.write_bytes(content)

    assert cause in refusal(path).partition(str(path))[2]


def test_a_folder_gives_its_documents_and_names_the_rest(tmp_path):
    folder = tmp_path / "docs"
    for name in ("b.md", "a/c.txt", "mock.png", ".hidden/d.md", "node_modules/e.md", "~$lock.docx", "../secret.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"In {name}")
    (folder / "link.md").symlink_to("../secret.md")

    assert read_requirements(str(folder)) == (
        "# b.md\n\nIn b.md\n\n# a/c.txt\n\nIn a/c.txt\n\n(Also in the folder, but not read: link.md, mock.png.)"
    )


def test_a_folder_needs_a_document(tmp_path):
    assert "holds no document" in refusal(tmp_path)


@pytest.mark.parametrize(("page", "text"), [("/moved", "# Café"), ("/notes", "需求"), ("/download", "Greet people")])
def test_a_url_becomes_text(site, page, text):
    assert read_requirements(site + page) == text


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("/gone", "HTTP 404"),
        ("/denied", "needs a login"),
        ("/private", "needs a login"),
        ("/wiki", "login page"),
        ("/loop", "redirects"),
        ("/huge", "limit of 20 MB"),
    ],
)
def test_an_unreadable_url_is_named_with_the_cause(site, page, cause):
    assert cause in refusal(site + page).partition(site + page)[2]


def test_a_silent_server_times_out(site, monkeypatch):
    monkeypatch.setattr(fetch, "TIMEOUT", 0.05)

    assert "timed out" in refusal(f"{site}/silent")


def test_an_error_repeats_no_password_or_token(site):
    assert "hunter2" not in refusal(site.replace("//", "//me:hunter2@") + "/gone?token=hunter2")
