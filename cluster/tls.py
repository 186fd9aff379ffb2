"""Keeping one broken TLS connection from breaking the others."""

import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _clearing(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        try:
            return method(*args, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                with suppress(ssl.SSLError):  # Python empties the queue when this fails
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none such")
            raise

    return call


class _Socket(ssl.SSLSocket):
    send = _clearing(ssl.SSLSocket.send)
    recv_into = _clearing(ssl.SSLSocket.recv_into)
    do_handshake = _clearing(ssl.SSLSocket.do_handshake)


def isolate_errors() -> None:
    """Newer Pythons leave a broken pipe in OpenSSL's error queue, and the thread's next read of any socket raises it.

    Dask serves all its connections from one thread, so that one peer's going would cut off the rest.
    """
    if sys.version_info >= (3, 13) and ssl.SSLContext.sslsocket_class is ssl.SSLSocket:
        ssl.SSLContext.sslsocket_class = _Socket
