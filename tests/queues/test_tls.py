import datetime
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from cluster.tls import new_keys, security


def test_a_broken_connection_leaves_the_others_alone(tmp_path):
    with new_keys(tmp_path) as keys, ThreadPoolExecutor(1) as thread, ExitStack() as stack:
        tls = security(str(keys))
        server, client = tls.get_listen_args("scheduler"), tls.get_connection_args("client")

        def connection():
            one, other = socket.socketpair()
            accepted = thread.submit(server["ssl_context"].wrap_socket, other, server_side=True)
            return stack.enter_context(client["ssl_context"].wrap_socket(one)), stack.enter_context(accepted.result())

        (broken, gone), (sound, peer) = connection(), connection()
        peer.send(b"!")
        assert sound.recv(1) == b"!"  # which takes in the last of the handshake
        gone.close()
        with pytest.raises(OSError, match=r"Broken pipe|EOF|reset"):
            broken.send(b"anyone there?")
        sound.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            sound.recv_into(bytearray(1))


def test_a_node_whose_clock_is_behind_accepts_the_new_certificate(tmp_path, monkeypatch):
    class Tomorrow(datetime.datetime):
        @classmethod
        def now(cls, tz=None):
            return super().now(tz) + datetime.timedelta(days=1)

    monkeypatch.setattr("cluster.tls.datetime", Tomorrow)
    one, other = socket.socketpair()
    with new_keys(tmp_path) as keys, ThreadPoolExecutor(1) as thread:
        tls = security(str(keys))
        accepted = thread.submit(tls.get_listen_args("scheduler")["ssl_context"].wrap_socket, other, server_side=True)
        with tls.get_connection_args("worker")["ssl_context"].wrap_socket(one) as worker, accepted.result():
            assert ssl.cert_time_to_seconds(worker.getpeercert()["notBefore"]) > time.time()
