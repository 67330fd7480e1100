"""Whatever image an agent reads, the API gets one that it accepts, or the agent gets a tool error."""

import base64
import io
import random

import pytest
from PIL import Image

from tierwork.workers.tools import images
from tierwork.workers.tools.tool import ToolError


def shown(tmp_path, image, name="a.png", **options):
    image.save(tmp_path / name, **options)
    block, *notes = images.show(tmp_path / name, name)
    data = base64.b64decode(block["source"]["data"])
    sent = Image.open(io.BytesIO(data))
    assert sent.get_format_mimetype() == block["source"]["media_type"]
    assert len(data) <= images.MAX_SENT_BYTES
    return sent, [note["text"] for note in notes]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.gif", "a.webp"])
def test_a_tall_image_is_scaled_to_the_limit_for_many_images(tmp_path, name):
    sent, notes = shown(tmp_path, Image.new("RGB", (90, 9000)), name)

    assert sent.size == (20, 2000)
    assert "from 90x9000 to 20x2000" in notes[0]


def test_a_small_image_keeps_its_pixels(tmp_path):
    sent, notes = shown(tmp_path, Image.new("RGBA", (3, 2), (1, 2, 3, 4)))

    assert (sent.size, sent.getpixel((0, 0)), notes) == ((3, 2), (1, 2, 3, 4), [])


def test_sixteen_bit_grey_stays_grey(tmp_path):
    assert shown(tmp_path, Image.new("I;16", (2, 2), 0x8000))[0].getpixel((0, 0)) == (128, 128, 128)


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6

    assert shown(tmp_path, Image.new("RGB", (30, 20)), "a.jpg", exif=exif)[0].size == (20, 30)


def test_an_image_of_too_many_bytes_is_compressed(tmp_path):
    noise = Image.frombytes("RGB", (2000, 2000), random.Random(0).randbytes(12_000_000))

    assert shown(tmp_path, noise, "a.jpg")[0].size == (1500, 1500)


def test_transparency_turns_white_when_an_image_is_compressed(tmp_path):
    noise = Image.frombytes("RGB", (800, 800), random.Random(0).randbytes(1_920_000))
    noise.putalpha(0)

    assert shown(tmp_path, noise)[0].getpixel((0, 0)) == (255, 255, 255)


def test_half_an_image_is_a_tool_error(tmp_path):
    file = tmp_path / "a.png"
    Image.linear_gradient("L").save(file)
    file.write_bytes(file.read_bytes()[:200])

    with pytest.raises(ToolError, match="damaged"):
        images.show(file, "a.png")


def test_an_image_of_too_many_pixels_is_a_tool_error(tmp_path):
    with pytest.raises(ToolError, match="smaller copy"):
        shown(tmp_path, Image.new("1", (9000, 9000)))
