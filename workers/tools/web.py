"""The tool that fetches a web page. The API has one too, but it cannot bound what a PDF costs.

It runs in the worker, outside the sandbox, so each address is checked here.
"""

import asyncio
import socket
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address, ip_network

import httpx2
import psutil
from pydantic import Field

from tierwork.config.errors import TierworkError
from tierwork.config.files import MAX_FILE_MB
from tierwork.orchestrator.requirements.to_text import to_text
from tierwork.workers.tools.tool import ToolContext, ToolError, ToolInput, tool

MAX_CHARS = 25_000
MAX_REDIRECTS = 10
TIMEOUT = 30  # seconds for the whole download, with its redirects
_NAT64 = ip_network("64:ff9b::/96")
_AZURE_HOST = "168.63.129.16"  # a public address by its number, which leads to a virtual machine's own host


@dataclass(frozen=True)
class _Download:
    content: bytes
    is_html: bool
    charset: str | None


class WebFetchInput(ToolInput):
    url: str
    offset: int = Field(default=0, ge=0, description="How many characters to skip.")


@tool(WebFetchInput)
def web_fetch(args: WebFetchInput, context: ToolContext) -> str:
    """Reads the text of a web page, PDF or Word document at an http or https URL. A long one comes in pieces."""
    lease = context.lease
    allow_private = lease.job.plan_settings.network and lease.store.settings.sandbox.allow_network
    text = fetch_text(args.url, allow_private=allow_private)
    end = args.offset + MAX_CHARS
    if end < len(text):
        return f"{text[args.offset : end]}\n[It has {len(text):,} characters. Read on with offset={end}.]"
    return text[args.offset :] or "[There is no text here.]"


def fetch_text(url: str, *, allow_private: bool) -> str:
    """Any failure is a `ToolError`."""
    try:
        page = asyncio.run(asyncio.wait_for(_download(httpx2.URL(url.strip()), allow_private), TIMEOUT))
        return to_text(page.content, "the document", page.is_html, page.charset)
    except TimeoutError as error:
        raise ToolError("timeout", f"It took more than {TIMEOUT:g} seconds. Try another source.") from error
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError("bad input", "That is not a valid URL.") from error
    except (httpx2.HTTPError, OSError) as error:
        raise ToolError("network", f"The request failed: {error!s:.200}. Try another source.") from error
    except TierworkError as error:
        raise ToolError("failed", str(error).replace("the requirements in ", "")) from error


async def _download(url: httpx2.URL, allow_private: bool) -> _Download:
    for _ in range(MAX_REDIRECTS + 1):
        if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 2**16:
            raise ToolError("bad input", "Only a whole http or https URL can be fetched.")
        # Each redirect gets a new client, so that no cookie or connection passes between hosts with one address.
        async with httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=10)) as client:
            response = await _get(client, url, allow_private)
            try:
                if not response.has_redirect_location:
                    return await _read(response)
            finally:
                await response.aclose()
        url = url.join(response.headers["location"])
    raise ToolError("failed", f"It redirects more than {MAX_REDIRECTS} times. Try another source.")


async def _get(client: httpx2.AsyncClient, url: httpx2.URL, allow_private: bool) -> httpx2.Response:
    """Connects to the very address that was checked, since a second lookup of the name could give another."""
    if allow_private:
        return await client.send(client.build_request("GET", url), stream=True)
    host = url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in found]
    if not all(map(is_public, addresses)):
        raise ToolError("denied", f"{host} is a private or local address, which needs `network: true` in the plan.")

    async def send(address: str) -> httpx2.Response:
        request = client.build_request(
            "GET", url.copy_with(host=address), headers={"Host": url.netloc.decode()}, extensions={"sni_hostname": host}
        )
        return await client.send(request, stream=True)

    for address in addresses[:-1]:
        try:
            return await send(address)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            continue
    return await send(addresses[-1])


def is_public(text: str) -> bool:
    """Whether an IP address is on the internet, and is not one of this machine's own."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(str(ip_address(address.packed[-4:])))
        if embedded := address.ipv4_mapped or address.sixtofour:
            return is_public(str(embedded))
        if address.is_site_local:
            return False
    own = {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
    return address.is_global and not (address.is_multicast or address.is_reserved or text in {*own, _AZURE_HOST})


async def _read(response: httpx2.Response) -> _Download:
    if not response.is_success:
        raise ToolError("failed", f"The server answered HTTP {response.status_code}. Try another source.")
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > MAX_FILE_MB * 2**20:
            raise ToolError("denied", f"It is larger than the limit of {MAX_FILE_MB} MB. Try another source.")
    return _Download(bytes(content), "html" in response.headers.get("content-type", ""), response.charset_encoding)
