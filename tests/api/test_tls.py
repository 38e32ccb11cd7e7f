"""TLS for HTTP and gRPC, through real clients."""

import json
import shutil
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress

import httpx
import pytest
from cryptography.hazmat.primitives import serialization

from foveate.api import tls
from foveate.errors import SetupError
from foveate.settings import Settings
from tests.support import models
from tests.support.grpc import address, connect, grpc, image, refusal, triton
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded
from tests.support.server import Server, status_of, with_module
from tests.support.tls import certificates

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def secure(classifier_folder, files):
    with Server(
        models=classifier_folder, grpc_port=0, trust=files.authority, **files.settings
    ) as s:
        yield s.wait_until_ready()


def plain(server):
    return socket.create_connection(("127.0.0.1", server.port), 60)


def encrypted(server, files):
    context = ssl.create_default_context(cafile=files.authority)
    return context.wrap_socket(plain(server), server_hostname="localhost")


def test_httpx_needs_the_authority(secure):
    assert secure.url.startswith("https://")
    assert_close(models.seen(secure, encoded(card((1800, 1200)), "BMP")), CORNERS)
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        httpx.get(f"{secure.url}/healthz")


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl(secure, files):
    command = ["curl", "-sS", "--cacert", files.authority, "-F", "f=@-", f"{secure.url}/classify"]
    reply = subprocess.run(command, input=JPEG, capture_output=True, check=True).stdout
    assert json.loads(reply) == secure.classify(JPEG).json()


def test_tritons_grpc_client(secure, files):
    options = {"ssl": True, "root_certificates": str(files.authority)}
    with triton.InferenceServerClient(address(secure), **options) as client:
        scores = client.infer("quadrants", image([JPEG])).as_numpy("scores")
    assert_close(models.colours(scores[0]), CORNERS)
    with connect(secure) as unencrypted:
        assert refusal(unencrypted.is_server_live)[0] == "UNAVAILABLE"


def test_no_connection_of_a_burst_is_served_in_plain_text(secure):
    (front_end,) = secure.children("api")
    with ExitStack() as stack:
        front_end.send_signal(signal.SIGSTOP)
        try:
            burst = [stack.enter_context(plain(secure)) for _ in range(8)]
            stack.enter_context(plain(secure))
        finally:
            front_end.resume()
        assert secure.http.get("/healthz", headers={"Connection": "close"}).status_code == 200
        for connection in burst:
            connection.sendall(HEALTH)
            with suppress(ConnectionResetError):
                assert not connection.recv(100).startswith(b"HTTP")
    assert secure.classify(JPEG).status_code == 200
    assert "Traceback" not in secure.log


def test_a_broken_request_gets_its_answer(secure, files):
    connection = encrypted(secure, files)
    connection.sendall(b"nonsense\r\n\r\n")
    assert status_of(connection) == 400
    assert "Traceback" not in secure.log


def test_idle_clients_do_not_hold_up_a_stop(start, files):
    server = start(trust=files.authority, **files.settings)
    with encrypted(server, files) as idle, plain(server):
        idle.sendall(HEALTH)
        assert idle.recv(12) == b"HTTP/1.1 200"
        server.process.terminate()
        assert server.process.wait(20) == 0
    assert "Traceback" not in server.log


def test_unusable_files_are_named_with_the_cause(files, tmp_path):
    key = serialization.load_pem_private_key(files.tls_key.read_bytes(), None)
    locked = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"secret"),
    )
    (tmp_path / "locked").write_bytes(locked)
    for wrong, words in [
        (None, "needs both"),
        (tmp_path / "absent", "absent: No such file"),
        (tmp_path / "locked", "needs a passphrase"),
        (files.tls_cert, "not in PEM form"),
        (certificates(tmp_path).tls_key, "mismatch"),
    ]:
        with pytest.raises(SetupError, match=words):
            tls.load(Settings(tls_cert=files.tls_cert, tls_key=wrong))


def test_silent_connections_give_way_at_the_limit_on_open_files(start, files, tmp_path):
    code = """
import resource, sys
if "serve" in sys.orig_argv:
    resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300))
"""
    limited = with_module(tmp_path, "sitecustomize", code)
    server = start(env=limited, trust=files.authority, **files.settings)
    with ExitStack() as stack:
        silent = [stack.enter_context(plain(server)) for _ in range(400)]
        late = encrypted(server, files)
        late.sendall(HEALTH)
        assert status_of(late) == 200
        silent[0].settimeout(20)  # a handshake's own limit is a minute
        assert silent[0].recv(1) == b""
    assert "Traceback" not in server.log


def test_a_replaced_front_end_needs_neither_file(start, tmp_path):
    files = certificates(tmp_path)
    server = start(grpc_port=0, trust=files.authority, **files.settings)
    files.tls_key.unlink()
    files.tls_cert.write_text("half written")
    server.children("api")[0].kill()
    server.wait_for_log("Starting another")
    assert server.metric("foveate_front_end_restarts_total") == 1
    options = {"ssl": True, "root_certificates": str(files.authority)}
    with triton.InferenceServerClient(address(server), **options) as client:
        assert client.is_server_live()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize(
    ("kind", "works"),
    [
        ("rsa:2048", True),
        ("ec -pkeyopt ec_paramgen_curve:P-256", True),
        ("ec -pkeyopt ec_paramgen_curve:P-384", True),
        ("ec -pkeyopt ec_paramgen_curve:P-521", False),
        ("ed25519", False),
        ("rsa-pss", False),
    ],
)
def test_only_keys_that_grpc_cannot_use_are_refused(tmp_path, kind, works):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = f"openssl req -x509 -nodes -subj /CN=localhost -newkey {kind}".split()
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    assert grpc_shakes_hands(certificate.read_bytes(), key.read_bytes()) == works
    assert tls.load(Settings(tls_cert=certificate, tls_key=key))
    with nullcontext() if works else pytest.raises(SetupError, match="gRPC takes only"):
        tls.load(Settings(tls_cert=certificate, tls_key=key, grpc_port=0))


def grpc_shakes_hands(certificate, key):
    """Asks the library itself, since a later release may take more kinds of key."""
    server = grpc.server(ThreadPoolExecutor(1))
    try:
        port = server.add_secure_port(
            "127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)])
        )
    except RuntimeError:
        return False
    server.start()
    name = [("grpc.ssl_target_name_override", "localhost")]
    trust = grpc.ssl_channel_credentials(certificate)
    with grpc.secure_channel(f"127.0.0.1:{port}", trust, name) as channel:
        status = channel.unary_unary("/No/Method").future(b"").code()
    server.stop(0).wait()
    return status == grpc.StatusCode.UNIMPLEMENTED
