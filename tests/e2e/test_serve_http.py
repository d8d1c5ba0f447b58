"""How `ullm serve` treats connections: framing, limits, access and its queue."""

import base64
import http.client
import json
import os
import random
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from support.memory import is_sanitized
from support.serve import (
    CHAT,
    COMPLETIONS,
    GREETING,
    HOST,
    JSON,
    TIMEOUT,
    Response,
    post_bytes,
    read_until,
    serving,
    user,
    write_greeter,
)

HELLO = {"messages": [user("Hi")]}
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n".encode()

MALFORMED = [
    (b"\x16\x03\x01\x02\x00\r\n\r\n", 400),
    (b"GET / HTTP/2.0\r\n\r\n", 400),
    (b"GET /health HTTP/1.1\r\n\r\n", 400),
    (POST + b"Host: localhost\r\n\r\n", 400),
    (POST + b"Content-Length: -1\r\n\r\n", 400),
    (POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
    (POST + b"Transfer-Encoding: gzip\r\n\r\n", 400),
    (POST + b"Transfer-Encoding: chunked\r\n\r\nxyz\r\n", 400),
    (POST + b"Content-Length: 1048577\r\n\r\n", 413),
    (POST + b"Transfer-Encoding: chunked\r\n\r\n100001\r\n", 413),
    (POST + b"A: b\r\n" * 3000, 431),
    (b"GET /" + b"a" * 17_000, 431),
    (POST + b"Transfer-Encoding: chunked\r\n\r\n1;" + b"a" * 17_000, 431),
]


@pytest.fixture(scope="module")
def greeter(tmp_path_factory):
    """Its context is so long that an endless text outlasts any test."""
    return write_greeter(tmp_path_factory.mktemp("greeter"), context=1 << 18)


@pytest.fixture(scope="module")
def server(ullm, greeter):
    with serving(ullm, greeter, "--ctx", 1 << 18, "--queue", 2) as server:
        yield server


def is_greeting(response):
    return response.json()["choices"][0]["message"]["content"] == GREETING


def test_one_connection_carries_many_requests(server):
    streamed = post_bytes(CHAT, HELLO | {"stream": True})
    with server.connect(streamed + HEALTH.replace(b"GET", b"HEAD") + HEALTH) as client:
        text = read_until(client, b'"ok"')
        assert text.count(b"HTTP/1.1 200 OK") == 3 and text.count(b'"ok"') == 1
        assert b"data: [DONE]\n\n\r\n0\r\n\r\nHTTP/1.1" in text


def test_a_chunked_body_may_come_a_byte_at_a_time_after_100_continue(server):
    head = POST + b"Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n"
    body = b"".join(b"1\r\n%c\r\n" % letter for letter in json.dumps(HELLO).encode())
    with server.connect(head) as client:
        assert read_until(client, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for letter in body + b"0\r\nOrigin: a trailer is no header\r\n\r\n":
            client.sendall(bytes([letter]))
        assert is_greeting(Response.read(client))


def test_http_1_0_gets_no_chunks(server):
    request = post_bytes(CHAT, HELLO | {"stream": True}).replace(b"HTTP/1.1", b"HTTP/1.0")
    with server.connect(request) as client:
        response = Response.read(client)
    assert "Transfer-Encoding" not in response.headers and response.events()


@pytest.mark.parametrize("sent, status", MALFORMED, ids=range(len(MALFORMED)))
def test_a_bad_request_is_refused_without_waiting_for_its_end(server, sent, status):
    with server.connect(sent) as client:
        response = Response.read(client)
        assert response.status == status and response.json()["error"]["message"]
        assert client.recv(1) == b""


def test_a_client_that_sends_a_whole_oversized_body_still_reads_the_refusal(server):
    assert server.request("POST", CHAT, " " * (3 << 20), JSON).status == 413


@pytest.mark.parametrize(
    "start, status",
    [
        ("GET http://localhost/health", 200),
        ("GET HTTP://localhost:1?chat=", 200),
        ("GET http://site.example/health", 403),
        ("\r\nGET /health", 200),
        ("\n\r\nGET /health", 200),
        ("GET /v1/%6Dodels/chain%2egguf", 200),
        ("GET /health%3F", 404),
        ("GET /%", 404),
    ],
)
def test_every_form_of_a_request_line(server, start, status):
    with server.connect(HEALTH) as client:
        assert Response.read(client).status == 200
        client.sendall(f"{start} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert Response.read(client).status == status


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_has_finished_sending_gets_its_replies(server, stream):
    request = post_bytes(COMPLETIONS, {"prompt": "z", "max_tokens": 50, "stream": stream})
    with server.connect(request * 2) as client:
        client.shutdown(socket.SHUT_WR)
        text = client.makefile("rb").read()
    assert text.startswith(b"HTTP/1.1 200 OK\r\n") and text.count(b"HTTP/1.1 200 OK\r\n") == 2
    assert text.count(b'"length"') == 2


def test_a_client_that_finishes_sending_and_later_leaves_frees_the_model(server):
    with server.connect(post_bytes(COMPLETIONS, {"prompt": "z"})) as client:
        client.shutdown(socket.SHUT_WR)
        read_until(client, b"T")
    assert is_greeting(server.post(CHAT, **HELLO))


def test_more_clients_than_the_process_has_handles_are_all_answered(ullm, greeter):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    with serving(ullm, greeter, "--ctx", 64, preexec_fn=limit) as server, ExitStack() as stack:
        clients = [stack.enter_context(server.connect(post_bytes(CHAT, HELLO))) for _ in range(120)]
        for client in clients:
            assert is_greeting(Response.read(client))
            client.close()
        for _ in range(100):
            stack.enter_context(server.connect())
        assert is_greeting(server.post(CHAT, **HELLO))


def test_a_port_that_is_held_for_every_address_is_refused(ullm, greeter):
    """SO_REUSEPORT lets the Mac OS X loader share the port, as Darwin would."""
    with socket.create_server(("0.0.0.0", 0), reuse_port=True) as first:
        port = first.getsockname()[1]
        ullm.refuses("serve", greeter, "--port", port, saying=["in use"], timeout=TIMEOUT)


def test_a_server_restarts_at_once_on_its_port(ullm, greeter):
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    for _ in range(2):
        with serving(ullm, greeter, port=port) as server, server.connect() as client:
            client.sendall(b"GET /health HTTP/1.0\r\n\r\n")
            assert b'"ok"' in client.makefile("rb").read()


def test_unknown_paths_and_methods(server):
    assert server.get("/v1/embeddings").status == 404
    response = server.get(CHAT)
    assert (response.status, response.headers["Allow"]) == (405, "POST")


def test_other_sites_are_refused(server):
    def status(**headers):
        response = server.request("POST", CHAT, json.dumps(HELLO), JSON | headers)
        assert "Access-Control-Allow-Origin" not in response.headers
        return response.status

    assert status(Origin=server.url) == status(Host="localhost:1") == 200
    assert status(**{"Content-Type": "Application/JSON; charset=utf-8"}) == 200
    assert status(**{"Content-Type": "text/plain; application/json"}) == 415
    for origin in ("http://site.example", "null", f"http://{HOST}:1"):
        assert status(Origin=origin) == 403
    for name in ("site.example", "127.0.0.1.example", "localhost.example"):
        assert status(Host=name, Origin=f"http://{name}") == 403
        assert server.get("/", {"Host": name}).status == 403


def test_an_allowed_origin_may_use_the_api_but_not_the_page(ullm, greeter):
    flags = ["--allow-origin", "http://LOCALHOST:3000/", "--allow-origin", "https://a.example:443"]
    asks = {"Access-Control-Request-Headers": "authorization, content-type"}
    with serving(ullm, greeter, "--api-key", "k", *flags) as server:
        for origin in ("http://localhost:3000", "https://a.example"):
            preflight = server.request("OPTIONS", CHAT, None, asks | {"Origin": origin})
            assert (
                preflight.headers["Access-Control-Allow-Headers"] == "authorization, content-type"
            )
            assert "POST" in preflight.headers["Access-Control-Allow-Methods"]
            headers = JSON | {"Origin": origin, "Authorization": "Bearer k"}
            stream = server.request("POST", CHAT, json.dumps(HELLO | {"stream": True}), headers)
            keyless = server.get("/v1/models", {"Origin": origin})
            for response, status in ((preflight, 200), (stream, 200), (keyless, 401)):
                assert response.status == status
                assert response.headers["Access-Control-Allow-Origin"] == origin
        other = server.request("OPTIONS", CHAT, None, asks | {"Origin": "http://localhost:3001"})
        for response in (server.get("/", headers), other):
            assert response.status == 403 and "Access-Control-Allow-Origin" not in response.headers


def test_a_log_that_nobody_reads_does_not_stop_the_server(server):
    """These lines are more than a pipe holds."""
    with server.connect(HEALTH.replace(b"health", b"x" * 60) * 1000 + HEALTH) as client:
        assert read_until(client, b'"ok"').count(b"HTTP/1.1 404") == 1000


@pytest.mark.parametrize("source", ["flag", "environment"])
def test_a_key_guards_all_but_health(ullm, greeter, source):
    def basic(pair):
        return "Basic " + base64.b64encode(pair).decode()

    flags = ["--api-key", "se:same"] if source == "flag" else []
    environment = {"ULLM_API_KEY": "other" if flags else "se:same"}
    with serving(ullm, greeter, *flags, environment=environment) as server:
        assert server.get("/health").status == 200
        assert server.post(CHAT, **HELLO).json()["error"]["code"] == "invalid_api_key"
        wrong = ["", "Bearer", "Bearer se:sam", "Bearer se:samese:same", "Bearer other", "Basic ="]
        for path in ("/v1/models", "/"):
            for value in (*wrong, basic(b"se:same")):
                response = server.get(path, {"Authorization": value})
                assert response.status == 401 and "chain" not in response.text
                assert response.headers["WWW-Authenticate"].startswith("Basic")
            for value in ("Bearer se:same", "bearer  se:same", basic(b"anyone:se:same")):
                assert server.get(path, {"Authorization": value}).status == 200


@pytest.mark.parametrize("flags, warns", [([], True), (["--api-key", "k"], False)])
def test_listening_beyond_loopback_needs_a_key_or_gets_a_warning(ullm, greeter, flags, warns):
    """The port is taken, so the program ends after the warning and never listens."""
    environment = {name: value for name, value in os.environ.items() if name != "ULLM_API_KEY"}
    with socket.create_server((HOST, 0), reuse_port=True) as first:
        address = ["--host", "0.0.0.0", "--port", first.getsockname()[1]]
        done = ullm.run("serve", greeter, *address, *flags, env=environment, timeout=TIMEOUT)
    assert done.returncode == 1 and b"in use" in done.stderr
    assert (b"warning: without --api-key" in done.stderr) == warns


def test_the_queue_is_bounded_and_a_client_that_leaves_frees_the_model(server):
    def settle():
        """A connection gets one answer in each turn of the loop, so by the third all is read."""
        with server.connect() as client:
            for _ in range(3):
                client.sendall(HEALTH)
                assert Response.read(client).status == 200

    def ask(path, body):
        client = stack.enter_context(server.connect(post_bytes(path, body)))
        settle()
        return client

    with ExitStack() as stack:
        endless = ask(COMPLETIONS, {"prompt": "z"})
        leaving, waiting = ask(CHAT, HELLO), ask(CHAT, HELLO)
        refused = server.post(CHAT, **HELLO)
        assert (refused.status, refused.json()["error"]["code"]) == (503, "queue_full")
        assert server.get("/v1/models").status == 200

        leaving.close()
        settle()
        late = ask(CHAT, HELLO)
        endless.close()
        assert is_greeting(Response.read(waiting)) and is_greeting(Response.read(late))


def test_a_client_that_leaves_during_its_prompt_stops_the_reading(server):
    body = {"prompt": "y" * 200_000, "stream": True}
    with server.connect(post_bytes(COMPLETIONS, body)) as client:
        read_until(client, b": read ")
    assert is_greeting(server.post(CHAT, **HELLO))


def test_slow_and_silent_clients_hold_nobody_up(server):
    """There are more of them than the server has connections."""
    with ExitStack() as stack:
        for sent in (b"", POST, POST + b"Content-Length: 9\r\n\r\n{") * 70:
            stack.enter_context(server.connect(sent))
        stack.enter_context(server.connect(HEALTH * 2000))
        assert is_greeting(server.post(CHAT, **HELLO))


def mixed_requests(server, seed, count):
    """One client's share of the soak. Returns how many good requests were answered."""
    chance = random.Random(seed)
    answered = 0
    with closing(http.client.HTTPConnection(HOST, server.port, TIMEOUT)) as kept:

        def ask(method, path, body=None):
            kept.request(method, path, body, JSON)
            return Response.of(kept.getresponse())

        for _ in range(count):
            hello = {"messages": [user(f"Hi {chance.random()}")]}
            kind = chance.randrange(10)
            answered += kind < 6
            if kind < 2:
                assert is_greeting(ask("POST", CHAT, json.dumps(hello)))
            elif kind == 2:
                assert ask("POST", CHAT, json.dumps(hello | {"stream": True})).events()
            elif kind == 3:
                hello |= {"response_format": {"type": "json_object"}, "max_tokens": 8}
                reply = ask("POST", CHAT, json.dumps(hello)).json()
                assert isinstance(json.loads(reply["choices"][0]["message"]["content"]), dict)
            elif kind < 6:
                assert ask("GET", chance.choice(["/health", "/v1/models", "/"])).status == 200
            elif kind == 6:
                assert ask("POST", CHAT, json.dumps(hello)[: chance.randrange(30)]).status == 400
            elif kind == 7:
                sent, status = chance.choice(MALFORMED)
                with server.connect(sent) as client:
                    assert Response.read(client).status == status
            else:
                sent = post_bytes(CHAT, hello | {"stream": True})
                server.connect(sent if kind == 8 else sent[: chance.randrange(len(sent))]).close()
    return answered


@pytest.mark.full
def test_memory_stays_flat_over_10000_mixed_requests(ullm, greeter):
    with serving(ullm, greeter, "--ctx", 256) as server, ThreadPoolExecutor(50) as pool:
        answered, sizes = 0, []
        for start in range(0, 250, 50):
            answered += sum(
                pool.map(mixed_requests, [server] * 50, range(start, start + 50), [40] * 50)
            )
            sizes.append(server.resident_bytes())
    print(f"{answered} good requests; resident bytes after each 2,000 requests: {sizes}")
    assert answered > 5000
    # The sanitizer holds on to freed memory.
    assert sizes[-1] - sizes[0] < 2 << 20 or is_sanitized(ullm)
