"""Options beside the picture, compressed bodies, and large JSON."""

import asyncio
import base64
import gzip
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.api import forms, json_body
from foveate.errors import MalformedBody
from tests.support.pictures import JPEG
from tests.support.server import problem

IMAGE = base64.b64encode(JPEG).decode()
LARGE = JPEG + bytes(range(256)) * 13_000


def as_form(server, path, **fields):
    return server.http.post(path, files={"file": JPEG}, data=fields)


def as_json(server, path, **fields):
    return server.http.post(path, json={"image": IMAGE} | fields)


@pytest.mark.parametrize("send", [as_form, as_json])
def test_options_beside_the_picture_count_as_those_of_the_query(server, send):
    assert send(server, "/classify", top_k=2).json() == server.classify(JPEG, top_k=2).json()
    assert send(server, "/classify?top_k=2", top_k=2, model="", version=1).status_code == 200
    assert problem(send(server, "/classify", model="tint")) == (422, "wrong_task")
    assert problem(send(server, "/classify", model="absent")) == (404, "unknown_model")
    assert problem(send(server, "/classify", version=2)) == (404, "unknown_model")
    assert problem(send(server, "/classify", top_k="many")) == (422, "bad_parameter")
    assert send(server, "/stylize", format="png").content.startswith(b"\x89PNG")


@pytest.mark.parametrize("send", [as_form, as_json])
@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/classify?top_k=5", {"top_k": 2}),
        ("/classify?model=quadrants", {"model": "tint"}),
        ("/stylize?format=jpeg", {"format": "png"}),
    ],
)
def test_a_conflict_with_the_query_is_refused(server, send, path, fields):
    assert problem(reply := send(server, path, **fields)) == (422, "bad_parameter")
    assert next(iter(fields)) in reply.json()["detail"]


def test_a_batch_takes_form_fields_too(server):
    (result,) = as_form(server, "/classify/batch", top_k=2).json()["results"]
    assert len(result["predictions"]) == 2


def test_a_threshold_keeps_all_that_reach_it_unless_top_k_is_given(server):
    def predictions(**query):
        return server.classify(JPEG, **query).json()["predictions"]

    everything = predictions(top_k=13)
    between = (everything[6]["score"] + everything[7]["score"]) / 2
    assert predictions(threshold=between) == everything[:7]
    assert predictions(threshold=between, top_k=3) == everything[:3]
    assert predictions(threshold=between, top_k=9) == everything[:7]
    assert (predictions(threshold=0), predictions(threshold=1)) == (everything, [])
    reply = server.classify(JPEG, threshold="nan")
    assert problem(reply) == (422, "bad_parameter")
    assert reply.json()["detail"] == "threshold: Input should be a number or 'model'"


def post_encoded(server, body, encoding):
    return server.http.post("/classify", content=body, headers={"content-encoding": encoding})


@pytest.mark.parametrize(
    ("encoding", "pack"), [("GZIP", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_compressed_body_gives_the_same_answer(server, encoding, pack):
    assert post_encoded(server, pack(LARGE), encoding).json() == server.classify(JPEG).json()
    for damaged in (pack(JPEG)[:-5], pack(JPEG) + b"more", JPEG):
        assert problem(post_encoded(server, damaged, encoding)) == (400, "malformed_body")


def test_gzip_may_have_several_members(server):
    members = b"".join(map(gzip.compress, [LARGE[:100], b"", LARGE[100:]]))
    assert post_encoded(server, members, "gzip").json() == server.classify(JPEG).json()


def test_the_body_limit_holds_once_inflated(server):
    bomb = gzip.compress(JPEG + bytes(65 * 2**20), 1)
    assert problem(post_encoded(server, bomb, "gzip")) == (413, "body_too_large")


def test_another_encoding_is_named(server):
    assert problem(reply := post_encoded(server, JPEG, "br")) == (415, "unsupported_media")
    assert "'br'" in reply.json()["detail"]


@pytest.mark.parametrize("item", [b"[1,2,3],", b'"",', b'{"a":1},'])
def test_pixels_as_json_are_refused_with_what_to_send(server, item):
    reply = server.classify(b'{"image": [' + item * 3_000_000 + b"1]}")
    assert problem(reply) == (400, "malformed_body")
    assert "as one base64 string, and not its pixels" in reply.json()["detail"]


@pytest.mark.parametrize(
    "write",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("/", "\\/").replace("+", "\\u002B").encode("utf-8-sig"),
        lambda text: text.replace("\\n", "\r\n\t").encode(),
    ],
    ids=["plain", "UTF-16", "escaped", "raw line breaks"],
)
def test_a_large_picture_in_json_as_libraries_write_it(server, write):
    document = {"image": base64.encodebytes(LARGE).decode(), "top_k": 2}
    body = write(json.dumps(document, ensure_ascii=False))
    reply = server.http.post(
        "/classify", content=body, headers={"content-type": "application/json"}
    )
    assert reply.json() == server.classify(JPEG, top_k=2).json()


@given(st.binary(max_size=900), st.sampled_from([base64.encodebytes, base64.urlsafe_b64encode]))
def test_base64_in_any_dialect(data, encode):
    text = encode(data).decode()
    for written in (text, text.rstrip("=\n"), f"data:image/png;base64,{text}"):
        assert asyncio.run(json_body.decode_base64(written)) == data


def test_base64_that_was_joined_from_padded_pieces_is_refused():
    with pytest.raises(MalformedBody, match="base64"):
        asyncio.run(json_body.decode_base64("QQ==QUJD"))


@given(st.text('"\\a', max_size=6), st.sampled_from([256 * 1024 - 20, 256 * 1024]))
def test_the_limit_counts_what_is_outside_the_strings(note, structure):
    document = [note, [0] * (structure // 2), "a" * 300_000, note]
    parsing = json_body.parse(json.dumps(document, separators=",:").encode())
    if structure < 256 * 1024:
        assert asyncio.run(parsing) == document
    else:
        with pytest.raises(MalformedBody, match="256 KiB"):
            asyncio.run(parsing)


PIECES = st.sampled_from([b"x", b"\r\n", b"--", b"B", b"\r\n--B", b"\r\n--B--\r\n"])


@given(st.lists(st.lists(PIECES, max_size=4).map(b"".join), min_size=1, max_size=3))
def test_the_shortcut_for_plain_forms_agrees_with_the_general_parser(contents):
    head = b'--B\r\nContent-Disposition: form-data; name="f"; filename="a;b"\r\n\r\nGIF89a'
    body = b"".join(head + content + b"\r\n" for content in contents) + b"--B--\r\n"

    async def chunks():
        yield body

    files = forms.plain_files(body, b"B", 3)
    assert (files is None) == any(b"\r\n--B" in content for content in contents)
    if files:
        assert asyncio.run(forms.read_form(chunks(), b"B", 3)).files == files


@pytest.mark.parametrize("garbled", ['filename="=?utf-8?B?Z3LDtsOfZS5qcGc=?="; ', ""])
def test_a_name_with_accents_as_dotnet_writes_it(server, garbled):
    names = f"name=files; {garbled}filename*=utf-8''gr%C3%B6%C3%9Fe.jpg"
    body = (
        f"--B\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode() + JPEG + b"\r\n--B--\r\n"
    )
    form = {"Content-Type": 'multipart/form-data; boundary="B"'}
    (result,) = server.http.post("/classify/batch", content=body, headers=form).json()["results"]
    assert result["filename"] == "größe.jpg" and result["predictions"]


@pytest.mark.parametrize("path", ["/classify", "/classify/batch"])
def test_an_option_counts_even_if_its_part_has_a_file_name(server, path):
    slip = server.http.post(path, files={"f": JPEG, "modle": ("blob", b"absent")})
    assert problem(slip) == (422, "bad_parameter")
    reply = server.http.post(path, files={"f": JPEG, "model": ("model", b"absent")})
    assert problem(reply) == (404, "unknown_model")


def test_a_bad_file_keeps_its_place_though_its_field_is_named_like_an_option(server):
    files = [("blob", b""), ("notes.pdf", b"%PDF"), ("dog.jpg", JPEG)]
    reply = server.http.post("/classify/batch", files=[("inputs", file) for file in files])
    results = [(each["filename"], "error" in each) for each in reply.json()["results"]]
    assert results == [("blob", True), ("notes.pdf", True), ("dog.jpg", False)]
