"""The chat page, as a browser without scripts sees it. tests/peers uses real browsers."""

import html
import json
import re
from urllib.parse import urlencode

import pytest
from support.chain import byte, write_chain
from support.serve import GREETING, read_until, serving, user, write_greeter, write_speaker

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


def post(server, page, button, cookie="", **fields):
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', page))
    form = urlencode(hidden | {button: "1"} | fields)
    return server.request("POST", "/", form, FORM | {"Cookie": cookie})


def press(server, page, button, **fields):
    """Posts the page's form, and returns the address that the browser is sent to."""
    response = post(server, page, button, **fields)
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
    response = server.request("POST", "/", f"{token}&send=1&message=Hi", FORM)
    assert response.status == 403 and "Set-Cookie" not in response.headers
    assert bubbles(response.text) == []


def listed(server, cookie, address="/"):
    """The titles and addresses of a browser's conversations, from every page of the list."""
    page = server.get(address, {"Cookie": f"a=b; {cookie}"}).text
    found = {title: link for link, title in re.findall(r'<li><a href="(.*)#last">(.*)</a>', page)}
    older = re.search(r'<a href="([^"]*)">Older', page)
    return found | (listed(server, cookie, older[1]) if older else {})


def test_conversations_outlast_the_server_and_each_browser_lists_its_own(ullm, tmp_path):
    greeter, state = write_greeter(tmp_path), {"XDG_STATE_HOME": str(tmp_path)}
    with serving(ullm, greeter, environment=state) as server:
        start = server.get("/").text
        mine, theirs = (
            post(server, start, "new").headers["Set-Cookie"].partition(";")[0] for _ in range(2)
        )
        first = submit(server, start, "send", cookie=mine, message="<i>", system="Be brief.")
        (path,) = (tmp_path / "ullm/page").iterdir()
        for number in range(33):
            press(server, start, "send", cookie=mine, message=number)
        press(server, start, "send", cookie=theirs, message="Theirs")
        assert bubbles(submit(server, first, "send", message="More", system="Be brief.")) == (
            whole := ["<i>", GREETING, "More", GREETING]
        )
    assert path.stat().st_mode & 0o777 == 0o600 and path.parent.stat().st_mode & 0o777 == 0o700
    assert [message["content"] for message in json.loads(path.read_text())] == ["Be brief.", *whole]

    with serving(ullm, greeter, environment=state) as server:
        links = listed(server, mine)
        assert set(links) == {"&lt;i&gt;", *map(str, range(33))}
        assert list(listed(server, theirs)) == ["Theirs"]
        assert listed(server, "") == listed(server, "ullm_browser=" + "../" * 11) == {}
        page = server.get(links["&lt;i&gt;"]).text
        assert bubbles(page) == whole and box(page, "system") == "Be brief."

        stale = post(server, first, "send", message="Typed before the restart")
        assert stale.status == 403 and bubbles(stale.text) == whole
        assert box(stale.text, "message") == "Typed before the restart"
        assert len(bubbles(submit(server, stale.text, "send", message="Again"))) == 6

        path.write_text("[")
        damaged = server.get(links["&lt;i&gt;"])
        assert damaged.status == 500 and str(tmp_path) not in damaged.text
        assert len(listed(server, mine)) == 34 and path.read_text() == "["


def test_a_conversation_that_cannot_be_saved_says_so_and_stays_in_memory(ullm, tmp_path):
    greeter = write_greeter(tmp_path)
    with serving(ullm, greeter, environment={"XDG_STATE_HOME": str(greeter)}) as server:
        start = server.get("/").text
        address = press(server, start, "send", message="Hi")
        for _ in range(33):
            press(server, start, "new")
        page = server.get(address).text
        assert "could not be saved" in page and bubbles(page) == ["Hi", GREETING]
    assert str(greeter) in server.log[0]


MARKDOWN = {
    "A **bold**, *thin* and `a<b` word": (
        "A <strong>bold</strong>, <em>thin</em> and <code>a&lt;b</code> word"
    ),
    "2*3*4, a * b * c, snake_case_name, __init__ and *open": None,
    "**a _b_ <i>**": "<strong>a <em>b</em> &lt;i&gt;</strong>",
    "Run:\n\n```sh\nls *a* <x>\n\n  - y\n```\n\nDone": (
        "Run:<pre>\nls *a* &lt;x&gt;\n\n  - y\n</pre>Done"
    ),
    "````\n```\ncut": "<pre>\n```\ncut\n</pre>",
    "1. a\n   - b\n\n2. c\n   d\n\nEnd": (
        '<ol><li value="1">a<ul><li>b</ul><li value="2">c<br>\nd</ol>End'
    ),
    "# Title\n\none\n\ntwo\n-3\n1999. A year": (
        "<h2>Title</h2>\none<br>\n<br>\ntwo<br>\n-3<br>\n1999. A year"
    ),
    '[a](javascript:x) <img src="x">': "[a](javascript:x) &lt;img src=&quot;x&quot;&gt;",
}


def test_markdown(ullm, tmp_path):
    def replies(page):
        found = re.findall(r'Model</p><div class="bubble">(.*?)</div>', page, re.DOTALL)
        return [reply.replace("<!-- -->", "") for reply in found]

    turns = [[user("*a*"), {"role": "assistant", "content": text}] for text in MARKDOWN]
    (tmp_path / "ullm/page").mkdir(parents=True)
    chat = "1" * 32
    saved = json.dumps([message for turn in turns for message in turn])
    (tmp_path / f"ullm/page/{'0' * 32}-{chat}.json").write_text(saved)
    speaker = write_speaker(tmp_path, "- *", "*lo", "ud*", "*\n`", "``\nx")
    with serving(ullm, speaker, environment={"XDG_STATE_HOME": str(tmp_path)}) as server:
        page = server.get(f"/?chat={chat}").text
        assert replies(page) == [wanted or text for text, wanted in MARKDOWN.items()]
        assert page.count(">*a*<") == len(turns)
        address = press(server, server.get("/").text, "send", message="Hi")
        streamed, reloaded = (replies(server.get(address).text) for _ in range(2))
        assert streamed == reloaded == ["<ul><li><strong>loud</strong></ul><pre>\nx\n</pre>"]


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
