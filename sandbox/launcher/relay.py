"""Join a port of the sandbox's own loopback to the proxy's Unix socket.

    relay.py PORT SOCKET

Few clients can use a proxy on a Unix socket. Returns once it is listening, and stays behind.
"""

import os
import socket
import sys
from contextlib import suppress
from threading import Thread


def main() -> None:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    if os.fork():
        return
    while True:
        Thread(target=relay, args=(listener.accept()[0], sys.argv[2])).start()


def relay(client: socket.socket, path: str) -> None:
    with client, socket.socket(socket.AF_UNIX) as proxy, suppress(OSError):
        proxy.connect(path)
        upward = Thread(target=pump, args=(client, proxy))
        upward.start()
        pump(proxy, client)
        upward.join()


def pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main()
