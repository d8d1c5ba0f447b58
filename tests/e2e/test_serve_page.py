"""The chat page, as a browser without scripts sees it. tests/peers uses real browsers."""

import html
import re
from urllib.parse import urlencode

import pytest
from support.chain import byte, write_chain
from support.serve import GREETING, read_until, serving, write_greeter

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MARKUP = '</textarea><script>"&amp;'


@pytest.fixture(scope="module")
def server(ullm, tmp_path_factory):
    with serving(ullm, write_greeter(tmp_path_factory.mktemp("greeter"))) as server:
        yield server


def bubbles(page):
    found = re.findall(r'<div class="bubble">(.*?)</div>', page, re.DOTALL)
    texts = [re.sub(r"<br>|<!-- -->", "", bubble) for bubble in found]
    assert not any("<" in text for text in texts)
    return [html.unescape(text) for text in texts]


def box(page, name):
    return html.unescape(re.search(rf'name="{name}"[^>]*>\n([^<]*)</textarea>', page)[1])


def press(server, page, button, **fields):
    """Posts the page's form, and returns the address that the browser is sent to."""
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', page))
    response = server.request("POST", "/", urlencode(hidden | {button: "1"} | fields), FORM)
    assert response.status == 303, response.text
    return response.headers["Location"].partition("#")[0]


def submit(server, page, button, **fields):
    return server.get(press(server, page, button, **fields)).text


def test_the_page_suits_old_browsers(server):
    response = server.get("/")
    assert response.headers["Content-Type"] == "text/html; charset=utf-8"
    assert response.headers["Connection"] == "close"
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "charset=utf-8" in response.text[:200] and "<script" not in response.text
    assert response.text.index("<body") > 2048


def test_a_conversation(server):
    page = submit(server, server.get("/").text, "send", message="a\r\n  b", system=MARKUP)
    assert bubbles(page) == ["a\n\xa0\xa0b", GREETING]
    assert re.search(r"6 tokens, [\d.]+ tokens/s", page)
    assert (box(page, "message"), box(page, "system")) == ("", MARKUP)

    address = press(server, page, "send", message=MARKUP)
    whole = ["a\n\xa0\xa0b", GREETING, MARKUP, GREETING]
    assert bubbles(server.get(address).text) == whole
    reloaded = server.get(address).text
    assert bubbles(reloaded) == whole and 'value="Stop"' not in reloaded

    page = submit(server, page, "retry", message="half typed")
    assert bubbles(page) == whole and 'value="Stop"' in page
    assert box(page, "message") == "half typed"
    assert bubbles(submit(server, page, "send", message=" ")) == whole

    page = submit(server, page, "new", system="kept")
    assert bubbles(page) == [] and box(page, "system") == "kept"


def test_a_long_conversation_outlives_the_context(server):
    page = server.get("/").text
    for _ in range(4):
        page = submit(server, page, "send", message="x" * 200)
    assert bubbles(page) == ["x" * 200, GREETING] * 4


def test_a_message_that_cannot_be_sent_is_not_lost(server):
    start = server.get("/").text
    for size, saying in ((600, "context holds 512"), (600_000, "holds at most")):
        page = submit(server, start, "send", message="x" * size)
        assert saying in page and box(page, "message") == "x" * size
    page = submit(server, start, "send", message="Hi", chat="0" * 32)
    assert "no longer has" in page and box(page, "message") == "Hi"


def test_the_system_prompt_reaches_the_model(server):
    page = submit(server, server.get("/").text, "send", message="Hi", system="x" * 600)
    assert "context holds 512" in page


@pytest.mark.parametrize("token", ["", "token=", "token=" + "0" * 32])
def test_a_form_from_another_site_is_refused(server, token):
    assert server.request("POST", "/", f"{token}&send=1&message=Hi", FORM).status == 403


def test_the_reply_arrives_as_it_is_written_and_stop_keeps_it(ullm, tmp_path):
    endless = write_chain(tmp_path, {byte("\n"): byte("z"), byte("z"): byte("z")}, 1 << 18)
    with serving(ullm, endless, "--ctx", 1 << 18) as server:
        address = press(server, server.get("/").text, "send", message="Hi")
        with server.connect(f"GET {address} HTTP/1.0\r\n\r\n".encode()) as browser:
            page = read_until(browser, b"zzz").decode()
            assert 'value="Stop"' in page
            stopped = submit(server, page, "stop")
            page += read_until(browser, b"</html>").decode()
        assert "Stopped." in stopped and bubbles(stopped) == bubbles(page)
