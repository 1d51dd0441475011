"""Every address here is a listener that the test itself opened."""

import socket
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.errors import SandboxError
from workbench.isolation.proxy import Proxy, addresses


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.paths.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve():
    servers = []

    def start():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Echo)
        server.paths, server.host = [], f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def plain(server):
    return (
        "from urllib.request import urlopen\n"
        f"print(len(urlopen('http://{server.host}/a?b', b'x' * 300000).read()))"
    )


def tunnelled(server):
    return (
        "import http.client, os\n"
        "link = http.client.HTTPConnection(os.environ['https_proxy'].removeprefix('http://'))\n"
        f"link.set_tunnel('{server.host}'); link.request('POST', '/a?b', b'x' * 300000)\n"
        "print(len(link.getresponse().read()))"
    )


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
@pytest.mark.parametrize("where", ["loopback", "file", "abstract"])
def test_no_listener_is_reached(run, kind, where):
    family = socket.AF_INET if where == "loopback" else socket.AF_UNIX
    with socket.socket(family, kind) as listener, tempfile.TemporaryDirectory() as folder:
        places = {"loopback": ("127.0.0.1", 0), "file": f"{folder}/s", "abstract": f"\0{folder}"}
        listener.bind(places[where])
        listener.setblocking(False)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        outcome = run.python(
            "from socket import *\n"
            f"for make in (lambda: socket({family:d}, {kind:d}),\n"
            f"             lambda: socketpair(type={kind:d})[0]):\n"
            f"    try: link = make(); link.connect({listener.getsockname()!r}); link.send(b'x')\n"
            "    except (OSError, TypeError): pass"
        )
        assert outcome.ending == "ok"
        with pytest.raises(BlockingIOError):
            listener.accept() if kind == socket.SOCK_STREAM else listener.recv(1)


def test_asyncio_works(run):
    assert run.python("import asyncio; asyncio.run(asyncio.sleep(0))").ending == "ok"


def test_a_job_may_talk_to_itself(bubblewrap):
    outcome = bubblewrap.python(
        "import multiprocessing, socket\n"
        "server = socket.create_server(('localhost', 0))\n"
        "socket.create_connection(server.getsockname())\n"
        "with multiprocessing.Pool(2) as pool: print(pool.map(abs, [-1, -2]))"
    )
    assert outcome.stdout == "[1, 2]\n"


@pytest.mark.parametrize("client", [plain, tunnelled])
def test_only_the_granted_host_is_reached(bubblewrap, serve, client):
    granted, other = serve(), serve()
    outcome = bubblewrap.python(f"{client(granted)}\n{client(other)}", hosts=(granted.host,))
    assert outcome.stdout == "300000\n"
    assert (granted.paths, other.paths) == (["/a?b"], [])
    assert outcome.cause == f"exit status 1; not granted: {other.host}"
    assert outcome.refused == (other.host,)


def test_a_granted_host_is_reached_only_through_the_proxy(bubblewrap, serve):
    server = serve()
    code = f"import os; os.environ['no_proxy'] = '*'\n{plain(server)}"
    assert bubblewrap.python(code, hosts=(server.host,)).ending == "failed"
    assert server.paths == []


def test_a_granted_socket_file_is_reached(bubblewrap):
    with socket.socket(socket.AF_UNIX) as listener, tempfile.TemporaryDirectory() as folder:
        listener.bind(f"{folder}/s")
        listener.listen()
        code = f"from socket import *; socket(AF_UNIX).connect('{folder}/s')"
        assert bubblewrap.python(code, readable=[Path(folder, "s")]).ending == "ok"


def test_landlock_refuses_a_grant_that_it_cannot_keep(landlock, serve):
    with pytest.raises(SandboxError, match="bubblewrap"):
        landlock("true", hosts=(serve().host,))


@pytest.mark.parametrize(
    "head", ["", "nonsense", "GET / HTTP/1.1", "GET ftp://{} HTTP/1.1", "GET http://a@{} HTTP/1.1"]
)
def test_a_malformed_request_is_declined(serve, head):
    server = serve()
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        Proxy([server.host], listener),
        socket.create_connection(listener.getsockname()) as client,
    ):
        client.sendall(f"{head.format(server.host)}\r\n\r\n".encode())
        assert client.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    "host", ["https://a.test", "*.test", "a.test/b", "a.test:0", "a:99999", ""]
)
def test_a_grant_must_be_a_host(host):
    with socket.socket() as listener, pytest.raises(SandboxError, match="not a host"):
        Proxy([host], listener)


def test_a_bare_host_means_the_web_ports():
    assert addresses("API.test.") == [("api.test", 80), ("api.test", 443)]


@given(st.from_regex(r"[a-z]{1,8}(\.[a-z]{1,8})*|\[::1\]", fullmatch=True), st.integers(1, 65535))
def test_an_address_reads_back(host, port):
    assert [str(address) for address in addresses(f"{host}:{port}")] == [f"{host}:{port}"]
