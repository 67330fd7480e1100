"""What the console's forms share: each acts once, is confirmed once, and loses nothing that was typed beside it.

A page has one form, so that a browser sends all that was typed whichever button is pressed, with no script.
"""

import hashlib
import json
import math
import secrets
import time
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse

from tierwork.config.secrets import redact
from tierwork.orchestrator import Client, Receipt, TierworkError

WAIT_SECONDS = 30
_COOKIE = "tierwork-receipt"


class Done(NamedTuple):
    page: str
    message: str


async def _read(request: Request) -> dict[str, str]:
    """They are kept with the request, so that an error page can show them, whatever fails later."""
    sent = {name: value for name, value in (await request.form()).items() if isinstance(value, str)}
    fields = {name: value.replace("\r\n", "\n").replace("\0", "\ufffd") for name, value in sent.items()}
    request.state.typed = typed(fields)
    return fields


Fields = Annotated[dict[str, str], Depends(_read)]  # name it before `SignedIn`, which may refuse


def typed(fields: Mapping[str, str]) -> dict[str, str]:
    """What the person filled in, without the page's hidden fields."""
    is_hidden = ("nonce", "seen ", "choice")
    return {name: redact(value) for name, value in fields.items() if value.strip() and not name.startswith(is_hidden)}


def once(
    request: Request, client: Client, fields: Mapping[str, str], used: Collection[str], act: Callable[[], Done]
) -> Response:
    """`used` names the fields that `act` reads. If the same was sent before, this goes where that went."""
    parts = [request.state.person.name, request.url.path, request.url.query, *map(fields.get, ("nonce", *used))]
    key, deadline = hashlib.sha256(json.dumps(parts).encode()).hexdigest(), time.monotonic() + WAIT_SECONDS
    while (earlier := client.console.claim_receipt(key)) and not earlier.page:
        if time.monotonic() > deadline:
            raise TierworkError(
                "wrong-state", "This was sent before, and may have been done. Look before you repeat it."
            )
        time.sleep(0.1)
    try:
        done = Done(str(earlier.page), earlier.message) if earlier else act()
    except TierworkError as error:
        if error.code != "database":  # then it is not known whether it was done
            client.console.release_receipt(key)
        raise
    same_page = done.page == request.url.path
    drafts = {name: text for name, text in typed(fields).items() if same_page and name not in used}
    receipt = Receipt(key=key, at=0, page=done.page, message=done.message, sent=list(used), drafts=drafts)
    return _hand_over(client, receipt, RedirectResponse(done.page, 303))


def keep_through_sign_in(client: Client, drafts: Mapping[str, str], response: Response) -> Response:
    message = "Your session had ended, so nothing was sent. What you typed is back in its place."
    page = response.headers["location"]
    receipt = Receipt(key=secrets.token_hex(32), at=0, page=page, message=message, drafts=typed(drafts))
    return _hand_over(client, receipt, response)


def _hand_over(client: Client, receipt: Receipt, response: Response) -> Response:
    """A cookie carries it to the next page. In the address, a reload would bring it back."""
    client.console.save_receipt(receipt)
    response.set_cookie(_COOKIE, receipt.key, max_age=60, httponly=True, samesite="lax")
    return response


def with_receipt(request: Request, client: Client, page: Callable[..., Response]) -> Response:
    """Renders the page with the confirmation and the drafts of the form that led to it, if one did."""
    key = request.cookies.get(_COOKIE, "")
    receipt = client.console.receipt(key) if key.isalnum() else None
    if not receipt or receipt.page != request.url.path:
        return page()
    response = page(confirmation=receipt, typed=receipt.drafts)
    response.delete_cookie(_COOKIE)
    return response


def refused(error: TierworkError, fields: Mapping[str, str]) -> dict[str, Any]:
    """The values with which a page shows a form again, as it was typed."""
    return {"code": 403 if error.code == "forbidden" else 400, "refusal": str(error), "typed": typed(fields)}


def dollars(text: str) -> float:
    try:
        usd = float(text.strip().removeprefix("$"))
    except ValueError:
        usd = math.nan
    if not 0 < usd < math.inf:
        raise TierworkError("invalid-option", "The budget must be a number of dollars above zero, such as 12.50.")
    return usd
