"""Recognizes a picture that a client has read as text, and so ruined, before sending it."""

import codecs
import re

MESSAGE = (
    "This picture was turned into text on the way, which changed its bytes. Send the file as it "
    "is: in PowerShell, use `Invoke-RestMethod -InFile FILE` and not `-Body (Get-Content FILE)`; "
    "in a program, open the file in binary mode."
)

_SAMPLE = 1 << 16
_HEAD = 256
# The formats' signatures, with a question mark for each character outside ASCII.
_SIGNATURES = re.compile(
    r"\?{2,4}[\0-\x08]|\?{3,6}.{1,2}(JFIF|Exif)|\?PNG|\?NG\r?\n|RIFF.{1,4}WEBP"
    r"|.{3,4}ftyp(avi|he[iv]|m[is]f1)|GIF8[79]a|BM.{1,4}\0\0|II[*+]\0|MM\0[*+]|P[4-6]\s+\d",
    re.DOTALL,
)
_PRINTED_ARRAY = re.compile(r"\s*System\.(Byte|Object)\[\]")
_NUMBERS = re.compile(r"\W*(\d{1,3}[\s,]+){8}")


def was_a_picture(data: bytes) -> bool:
    """For a body with no picture's signature: whether it had one before it became text."""
    text = _head_as_text(data)
    if _NUMBERS.match(text):
        text = "".join(chr(int(number)) for number in re.findall(r"\d{1,3}", text))
    text = text.encode("ascii", "replace").decode()
    return bool(_SIGNATURES.match(text) or _PRINTED_ARRAY.match(text))


def became_text(data: bytes) -> bool:
    """For a signature of plain letters, which survives. Raw pixels would decode, as noise."""
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data[:_SAMPLE])
    except UnicodeDecodeError:
        return False
    if text.startswith("P"):  # Netpbm's comments are text by right
        text = re.sub("#.*", "", text)
    characters = set(text)
    if text.isascii():
        # No real picture uses nearly every value below 128 and none above, with a peak at 63.
        return len(characters) > 120 and is_full_of_question_marks(data) and data.isascii()
    # The bytes of one flat colour can spell a character or two by chance.
    return "\ufffd" in characters or sum(not each.isascii() for each in characters) > 3


def is_full_of_question_marks(data: bytes) -> bool:
    """Proof only if the file also fails to decode, since a dark picture can look the same."""
    sample = data[:_SAMPLE]
    return sample.isascii() and sample.count(b"?") > len(sample) // 8


def _head_as_text(data: bytes) -> str:
    head = data[:_HEAD]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head.decode("utf-16", "replace")
    if head.startswith(b"\xfd\xff") or not any(head[3:8:2]):  # UTF-16 with no mark
        return head.decode("utf-16-le", "replace")
    return head.decode("utf-8-sig", "replace")
