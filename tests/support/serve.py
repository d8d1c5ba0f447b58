"""Starts `ullm serve` on a free port of 127.0.0.1, and talks to it with the standard library."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from support.chain import CHATML, TURN_END, VOCAB, byte, spelling, write_chain

HOST = "127.0.0.1"
CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
JSON = {"Content-Type": "application/json"}
TIMEOUT = 120
LOG_LINE = re.compile(r"([A-Z]+ '.*|a malformed request|cannot save a conversation): ")

GREETING = "<b>&é"


def write_greeter(folder, context=512):
    """A model that replies with GREETING, and continues a "z" with more of them for ever."""
    text = f"\n{GREETING}".encode()
    successors = spelling(text, end=TURN_END) | {byte("z"): byte("z")}
    return write_chain(folder, successors, context)


def write_speaker(folder, *words, template=CHATML, then=()):
    """A model that says `words`, a token each, after a newline, and `then` after a ">"."""
    successors, first = {}, VOCAB
    for cue, said in (("\n", words), (">", then)):
        tokens = [byte(cue), *range(first, first + len(said)), TURN_END]
        successors |= dict(pairwise(tokens))
        first += len(said)
    return write_chain(folder, successors, 1024, template=template, words=[*words, *then])


def user(text):
    return {"role": "user", "content": text}


def post_bytes(path, body):
    """A request as it goes over the wire."""
    text = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode()


def read_until(client, mark):
    received = b""
    while mark not in received:
        part = client.recv(65536)
        assert part, f"the connection ended before {mark}: {received[-300:]}"
        received += part
    return received


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @classmethod
    def of(cls, response):
        return cls(response.status, response.headers, response.read().decode())

    @classmethod
    def read(cls, client):
        response = http.client.HTTPResponse(client)
        response.begin()
        return cls.of(response)

    def json(self):
        return json.loads(self.text)

    def events(self):
        """The data of a stream, which must have ended well."""
        data = re.findall(r"^data: (.*)\n\n", self.text, re.MULTILINE)
        assert data[-1] == "[DONE]"
        return [json.loads(event) for event in data[:-1]]


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    log: list[str] | None = None  # What it said after it began to listen, once it has ended.

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    def connect(self, sending=b""):
        client = socket.create_connection((HOST, self.port), TIMEOUT)
        client.sendall(sending)
        return client

    def request(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection(HOST, self.port, TIMEOUT)) as connection:
            connection.request(method, path, body, headers or {})
            return Response.of(connection.getresponse())

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, path, **body):
        return self.request("POST", path, json.dumps(body), JSON)

    def chat(self, *messages, **body):
        response = self.post(CHAT, messages=messages, **body)
        assert response.status == 200, response.text
        return response.json()

    def resident_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]) << 10


@contextmanager
def serving(program, model, *flags, environment=None, port=0, **options):
    """Also checks that the server lives to the end, and that Ctrl-C then ends it quietly."""
    command = program.command("serve", model, "--port", port, "--threads", 1, *flags)
    inherited = {name: value for name, value in os.environ.items() if name != "ULLM_API_KEY"}
    options |= {"stdin": subprocess.DEVNULL, "text": True}
    state = tempfile.TemporaryDirectory()
    options["env"] = inherited | {"XDG_STATE_HOME": state.name} | (environment or {})
    with state, subprocess.Popen(command, stderr=subprocess.PIPE, **options) as process:
        try:
            said = ""
            while not (address := re.search(rf"http://{re.escape(HOST)}:(\d+)", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            assert "warning" not in said
            server = Server(process, int(address[1]))
            yield server
            process.send_signal(signal.SIGINT)
            rest = process.communicate(timeout=TIMEOUT)[1]
            assert process.returncode == 0, rest
            server.log = rest.strip().splitlines()
            assert all(LOG_LINE.match(line) for line in server.log), rest
        finally:
            process.kill()
