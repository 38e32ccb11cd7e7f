"""Tells a file's format from its first bytes."""

import re

from foveate.errors import EmptyBody, UnsupportedMedia

SUPPORTED = "JPEG, PNG, WebP, AVIF, HEIC, JPEG XL, GIF, BMP, TIFF or Netpbm"
_HEAD = 256

# Each group has our name for a format, which is also Pillow's where Pillow reads it.
_IMAGES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)"
    rb"|(?P<PNG>\x89PNG\r\n\x1a\n)"
    rb"|(?P<WEBP>RIFF....WEBP)"
    rb"|(?P<AVIF>....ftyp(?:avi[fs]|m[is]f[12](?:....){1,6}?avi[fs]))"
    rb"|(?P<HEIF>....ftyp(?:hei[cxms]|hev[cxms]|m[is]f[12]))"
    rb"|(?P<JXL>\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n)"
    rb"|(?P<GIF>GIF8[79]a)"
    rb"|(?P<BMP>BM.{13}\0\0\0)"
    rb"|(?P<TIFF>II[*+]\0|MM\0[*+])"
    rb"|(?P<PPM>P[1-6]\s{1,64}[#\d])",
    re.DOTALL,
)

# The kinds that only their tags tell from a TIFF, such as DNG and NEF, are left to its reader.
_CAMERA_RAW = re.compile(
    rb"(?P<CR2>II\*\0....CR\x02)"
    rb"|(?P<CR3>....ftypcrx )"
    rb"|(?P<CRW>II....HEAPCCDR)"
    rb"|(?P<IIQ>(?:II\*\0....)?IIII..aR)"
    rb"|(?P<MRW>\0MRM)"
    rb"|(?P<ORF>IIR[OS]|MMOR)"
    rb"|(?P<RAF>FUJIFILMCCD-RAW)"
    rb"|(?P<RW2>IIU\0)"
    rb"|(?P<X3F>FOVb)",
    re.DOTALL,
)
# Its first 128 bytes are free for any use, often a TIFF header. Old files start at the first tag.
_DICOM = re.compile(rb".{128}DICM|[\x02\x08]\0[\0\x05\x08]\0(?:UL|CS|.\0\0\0)", re.DOTALL)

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
    rb"[\w.%-]{1,40}=[\w.%+*~-]": "a URL-encoded form. A form must be sent as multipart/form-data",
    rb"PK\x03\x04": "a ZIP archive",
    rb"\x1f\x8b": "gzip data",
    rb"....jP  |\xff\x4f\xff\x51": "a JPEG 2000 picture",
    rb"8BPS": "a Photoshop document",
    rb"%!PS": "PostScript",
    rb"P[7fF]\s": "a PAM or PFM picture",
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
    """Returns the format's name, or raises an error that says what the file is instead."""
    image = _IMAGES.match(data)
    if image and image.lastgroup != "TIFF":
        return str(image.lastgroup)
    if raw := _CAMERA_RAW.match(data):
        raise camera_raw(str(raw.lastgroup))
    if _DICOM.match(data):
        raise UnsupportedMedia(
            "This is a DICOM file. Export the picture as PNG, with the window and level that "
            "the model expects."
        )
    if image:
        return "TIFF"
    if not data:
        raise EmptyBody("There is no picture: the upload is empty.")
    head = data[:_HEAD].removeprefix(b"\xef\xbb\xbf").lstrip()
    for pattern, name in _OTHERS.items():
        if re.match(pattern, head, re.DOTALL):
            raise UnsupportedMedia(f"This is {name}. Send a {SUPPORTED} picture.")
    raise UnsupportedMedia(
        f"This is not a {SUPPORTED} picture. If it was one, send it as binary and not as text "
        "(in PowerShell, with -InFile)."
    )


def camera_raw(kind: str) -> UnsupportedMedia:
    return UnsupportedMedia(f"This is a camera RAW file ({kind}). Export it as a JPEG first.")


def is_mangled(data: bytes) -> bool:
    """Whether this is a picture sent as text: curl then drops each CR, LF and NUL."""
    starts = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"RIFF", b"II*", b"MM*")
    looks_like_one = data.startswith(starts) or b"ftyp" in data[:8]
    return looks_like_one and len(data) > 3 and b"\0" not in data and b"\n" not in data
