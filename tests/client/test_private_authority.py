"""A service whose certificate comes from an authority that the system does not know."""

import pytest

import foveate
from foveate.cli import main
from foveate.client import Unreachable
from foveate.errors import SetupError
from tests.support.pictures import JPEG, card, encoded
from tests.support.server import Server
from tests.support.tls import certificates


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def url(files, classifier_folder):
    with Server(models=classifier_folder, trust=files.authority, **files.settings) as server:
        yield server.wait_until_ready().url


def test_the_authority_is_trusted_by_keyword_variable_or_flag(url, files, tmp_path, monkeypatch):
    with foveate.Client(url, tls_ca=files.authority) as client:
        assert client.classify(JPEG).model == "quadrants"
    (picture := tmp_path / "a.jpg").write_bytes(JPEG)
    assert main(["classify", str(picture), "--url", url, "--tls-ca", str(files.authority)]) == 0
    monkeypatch.setenv("FOVEATE_TLS_CA", str(files.authority))
    with foveate.Client(url) as client:
        assert client.classify(JPEG).model == "quadrants"


def test_a_large_file_is_encrypted_like_any_other(url, files, tmp_path):
    (picture := tmp_path / "a.bmp").write_bytes(encoded(card((900, 600)), "BMP"))
    with foveate.Client(url, tls_ca=files.authority) as client:
        assert client.classify(picture) == client.classify(picture.read_bytes())


def test_no_other_authority_will_do(url, tmp_path):
    for authority in (None, certificates(tmp_path).authority):
        client = foveate.Client(url, tls_ca=authority)
        with client, pytest.raises(Unreachable, match=r"Can't trust .* --tls-ca"):
            client.models()


def test_a_file_that_is_no_certificate_is_named(files):
    for file, words in {"gone.pem": "read gone.pem", files.settings["tls_key"]: "PEM"}.items():
        with pytest.raises(SetupError, match=words):
            foveate.Client(tls_ca=file)
