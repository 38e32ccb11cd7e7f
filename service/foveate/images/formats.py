"""What a file is, told from its first bytes."""

import re

from foveate.errors import EmptyBody, UnsupportedMedia

SUPPORTED = "JPEG, PNG, WebP, AVIF, HEIC, GIF, BMP or TIFF"
_HEAD = 256

# Each group has the name of the Pillow plugin that reads the format.
_IMAGES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)"
    rb"|(?P<PNG>\x89PNG\r\n\x1a\n)"
    rb"|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<AVIF>....ftyp(?:avi[fs]|m[is]f1(?:....){1,6}?avi[fs]))"
    rb"|(?P<HEIF>....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1))"
    rb"|(?P<GIF>GIF8[79]a)"
    rb"|(?P<BMP>BM.{13}\0\0\0)"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])",
    re.DOTALL,
)

_OTHERS = {
    rb"%PDF": "a PDF",
    rb"(?i)(<\?xml.*)?<(!doctype )?svg": "an SVG drawing",
    rb"(?i)<(!doctype html|html|head|body)": "an HTML page",
    rb"<\?xml": "XML",
    rb"[\[{]\s*[\"{\]}\d]": "JSON",
    rb"https?://": "a URL, and the service fetches nothing",
    rb"@": "a file's name; curl reads a file with --data-binary @NAME",
    rb"data:|/9j/|iVBORw0K": 'base64 text, which belongs in JSON: {"image": "..."}',
    rb"--\S+\r\n": "multipart data with no boundary in its Content-Type",
    rb"PK\x03\x04": "a ZIP archive",
    rb"\x1f\x8b": "gzip data",
    rb"\xff\x0a|....JXL ": "a JPEG XL picture",
    rb"....jP  |\xff\x4f\xff\x51": "a JPEG 2000 picture",
    rb"8BPS": "a Photoshop document",
    rb"%!PS": "PostScript",
    rb"P[1-7]\s": "a Netpbm picture",
    rb"\0\0\x01\0": "a Windows icon",
    rb"....ftyp|\x1a\x45\xdf\xa3|RIFF....AVI": "a video",
}

MANGLED = (
    "The file lost bytes on the way, as it does with `curl -d @file`. "
    "Use `curl --data-binary @file`."
)


def is_image(data: bytes) -> bool:
    return _IMAGES.match(data) is not None


def identify(data: bytes) -> str:
    """The name of the Pillow plugin for `data`."""
    if image := _IMAGES.match(data):
        return str(image.lastgroup)
    if not data:
        raise EmptyBody("There is no picture: the upload is empty.")
    head = data[:_HEAD].removeprefix(b"\xef\xbb\xbf").lstrip()
    for pattern, name in _OTHERS.items():
        if re.match(pattern, head, re.DOTALL):
            raise UnsupportedMedia(f"This is {name}. Send a {SUPPORTED} picture.")
    raise UnsupportedMedia(f"This is not a {SUPPORTED} picture.")


def is_mangled(data: bytes) -> bool:
    """Whether this is a picture sent as text: curl then drops each CR, LF and NUL."""
    starts = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"RIFF", b"II*", b"MM*")
    looks_like_one = data.startswith(starts) or b"ftyp" in data[:8]
    return looks_like_one and len(data) > 3 and b"\0" not in data and b"\n" not in data
