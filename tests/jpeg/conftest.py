import pytest

from tests.jpeg.host import HostDecoder


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return lambda decoder: HostDecoder(decoder, tmp_path_factory.mktemp("jpeg"))
