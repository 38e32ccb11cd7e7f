"""Large replies to clients that read them slowly or never."""

import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support import models
from tests.support.grpc import INFER, address, grpc, triton
from tests.support.pictures import JPEG
from tests.support.server import Server, problem, wait_for
from tests.support.tls import certificates

TIMEOUT = 4
REPLY_BYTES = 13 * 2**20
REQUEST = b"POST /classify?top_k=13 HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(JPEG), JPEG)


@pytest.fixture(scope="module", params=["http", "https"])
def wordy(request, tmp_path_factory):
    """Each of its model's 13 labels takes a mebibyte, and three replies pass its budget."""
    folder = tmp_path_factory.mktemp("wordy")
    labels = [label.ljust(2**20, "!") for label in models.LABELS]
    models.store(folder / "models/wordy", models.quadrants(), models.classifier_manifest(), labels)
    files = certificates(folder)
    secure = files.settings | {"trust": files.authority} if request.param == "https" else {}
    limits = {"grpc_port": 0, "queue_mib": 24, "max_body_mib": 1, "request_timeout": TIMEOUT}
    with Server(models=folder / "models", **limits, **secure) as server:
        server.authority = str(files.authority)
        server.tls = secure and ssl.create_default_context(cafile=files.authority)
        yield server.wait_until_ready()


def ask(server, times=1):
    connection = socket.create_connection(("127.0.0.1", server.port), 60)
    if server.tls:
        connection = server.tls.wrap_socket(connection, server_hostname="localhost")
    connection.sendall(REQUEST * times)
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def count_rest(connection, enough=REPLY_BYTES):
    received = 0
    with suppress(ConnectionResetError):
        while received < enough and (more := connection.recv(2**20)):
            received += len(more)
    return received


def test_unread_replies_fill_the_budget_until_they_are_dropped(wordy):
    with ExitStack() as stack:
        unread = [stack.enter_context(ask(wordy, times=3)) for _ in range(3)]
        assert problem(wordy.classify(JPEG, top_k=1)) == (503, "overloaded")
        wait_for(lambda: wordy.classify(JPEG, top_k=1).status_code == 200)
        assert min(map(count_rest, unread)) < REPLY_BYTES
    assert "Traceback" not in wordy.log


def test_a_slow_reader_gets_its_whole_reply_and_then_the_next(wordy):
    with ask(wordy, times=2) as slow:
        received, end = 0, time.monotonic() + 1.5 * TIMEOUT
        while time.monotonic() < end:
            received += len(slow.recv(2**14))
            time.sleep(0.1)
        assert received + count_rest(slow, 2 * REPLY_BYTES - received) >= 2 * REPLY_BYTES


def relay(source, target, most, pause=0.0):
    with suppress(OSError):
        while most > 0 and (data := source.recv(2**14)):
            target.sendall(data)
            most -= len(data)
            time.sleep(pause)


def ask_by_grpc(server, stack, target):
    """Asks for two replies' worth. As a stream, the call reads only when it is told to."""
    options = [("grpc.http2.bdp_probe", 0), ("grpc.max_receive_message_length", -1)]
    options += [("grpc.use_local_subchannel_pool", 1)]
    if server.tls:
        trust = grpc.ssl_channel_credentials(Path(server.authority).read_bytes())
        channel = stack.enter_context(grpc.secure_channel(target, trust, options))
    else:
        channel = stack.enter_context(grpc.insecure_channel(target, options))
    request = triton.service_pb2.ModelInferRequest(model_name="wordy")
    tensor = request.inputs.add(name="image", datatype="BYTES", shape=[2])
    tensor.contents.bytes_contents.extend([JPEG] * 2)
    request.outputs.add(name="scores").parameters["classification"].int64_param = 13
    return channel.unary_stream(INFER)(request.SerializeToString())


def ask_through_a_relay(server, stack):
    """Returns the reply to come, and the two sockets between which the test must carry it."""
    host, port = address(server).split(":")
    door = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    call = ask_by_grpc(server, stack, f"127.0.0.1:{door.getsockname()[1]}")
    reply = ThreadPoolExecutor(1).submit(next, call)
    near = stack.enter_context(door.accept()[0])
    far = stack.enter_context(socket.create_connection((host, port)))
    threading.Thread(target=relay, args=[near, far, REPLY_BYTES], daemon=True).start()
    return reply, far, near


def is_open(connection):
    connection.setblocking(False)
    with suppress(BlockingIOError):
        while connection.recv(2**12):
            pass
        return False
    return True


def wait_until_full_and_then_free(server):
    wait_for(lambda: server.classify(JPEG, top_k=1).status_code == 503)
    wait_for(lambda: server.classify(JPEG, top_k=1).status_code == 200, 5 * TIMEOUT)


def test_a_grpc_client_that_has_stalled_loses_its_reply(wordy):
    with ExitStack() as stack:
        _, far, near = ask_through_a_relay(wordy, stack)
        relay(far, near, 2**15)
        wait_until_full_and_then_free(wordy)


def test_so_does_a_live_one_that_does_not_read(wordy):
    with ExitStack() as stack:
        host, port = address(wordy).split(":")
        idle = stack.enter_context(socket.create_connection((host, port)))
        call = ask_by_grpc(wordy, stack, address(wordy))
        wait_until_full_and_then_free(wordy)
        assert is_open(idle)
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            next(call)
    assert "Traceback" not in wordy.log


def test_a_slow_grpc_reader_gets_its_whole_reply(wordy):
    with ExitStack() as stack:
        reply, far, near = ask_through_a_relay(wordy, stack)
        relay(far, near, 15 * TIMEOUT * 2**14, pause=0.1)
        threading.Thread(target=relay, args=[far, near, 3 * REPLY_BYTES], daemon=True).start()
        assert len(reply.result()) > 2 * REPLY_BYTES
