import shutil

import pytest

from tests.jpeg.host import HostDecoder


@pytest.fixture(scope="session")
def decode(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    return HostDecoder(tmp_path_factory.mktemp("jpeg"))
