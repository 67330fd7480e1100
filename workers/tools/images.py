"""Makes an image file into a tool result that the API accepts."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING

from tierwork.orchestrator.model.messages import Block
from tierwork.workers.tools.tool import ToolError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# The API takes 8,000 pixels a side, but only 2,000 once a request has more than 20 images. What was sent cannot be
# changed later, so the lower limit holds from the first image on.
MAX_SIDE = 2000
MAX_SENT_BYTES = 1_500_000  # every later request carries the image again
MAX_FILE_BYTES = 50_000_000
MAX_PIXELS = 80_000_000  # each takes four bytes of the worker's memory
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")


def is_image(file: Path, start: bytes) -> bool:
    return file.suffix.lower() in SUFFIXES and start.startswith(_SIGNATURES)


def show(file: Path, name: str) -> list[Block]:
    """The image, upright and within the limits, with a note if it was scaled down. Of an animation, the first frame."""
    from PIL import Image, ImageOps

    too_large = ToolError(
        "denied", f"{name} has more than {MAX_FILE_BYTES:,} bytes or {MAX_PIXELS:,} pixels. Use a smaller copy."
    )
    if file.stat().st_size > MAX_FILE_BYTES:
        raise too_large
    try:
        with Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP")) as original:
            if original.width * original.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(original)
            if _is_plain(original) and max(image.size) <= MAX_SIDE and file.stat().st_size <= MAX_SENT_BYTES:
                return [_block(str(original.format), file.read_bytes())]
            is_photo = original.format in ("JPEG", "MPO")
        if image.mode == "I;16":  # converting it would turn all but the darkest greys white
            image = image.point(lambda grey: grey / 256)
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    except Image.DecompressionBombError:
        raise too_large from None
    except Exception as error:  # on a damaged file the decoders raise errors of every kind
        raise ToolError("bad input", f"{name} is a damaged image. Make it again, or go on without it.") from error

    width, height = image.size
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    kind = "JPEG" if is_photo else "PNG"
    while len(data := _encode(image, kind)) > MAX_SENT_BYTES:
        if kind == "JPEG":
            image.thumbnail((max(image.size) * 3 // 4,) * 2)
        kind = "JPEG"
    blocks = [_block(kind, data)]
    if image.size != (width, height):
        note = f"Scaled down from {width}x{height} to {image.width}x{image.height} pixels, so detail may be lost."
        blocks.append({"type": "text", "text": note})
    return blocks


def _is_plain(image: "Picture") -> bool:
    """Whether it is one upright frame in ordinary colours, which can be sent as it is."""
    from PIL.ExifTags import Base

    upright = image.getexif().get(Base.Orientation, 1) == 1
    return upright and image.mode in ("RGB", "RGBA", "L", "P") and not getattr(image, "is_animated", False)


def _encode(image: "Picture", kind: str) -> bytes:
    from PIL import Image

    if kind == "JPEG" and image.mode == "RGBA":  # JPEG has no transparency, and dark text would vanish on black
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    data = io.BytesIO()
    image.save(data, kind, quality=80)
    return data.getvalue()


def _block(kind: str, data: bytes) -> Block:
    source = {"type": "base64", "media_type": f"image/{kind.lower()}", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}
