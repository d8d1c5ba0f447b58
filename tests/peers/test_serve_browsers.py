"""The chat page in Lynx, and in Chromium with scripts off."""

import os
import shutil
import subprocess

import pytest
from support.chain import byte, write_chain
from support.serve import GREETING, TIMEOUT, serving, write_greeter, write_speaker

MARKUP = "<i>café</i>"
MARKDOWN = ["- A **bo", "ld** <i>\n```py", "\nif a:\n    b()\n```"]


def find(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def lynx(server, folder, keys, *options):
    """Presses the keys, and returns the page that results as text."""
    keys = [*keys, "p", "^J", "^U", *"page.txt", "^J", "Q"]
    (folder / "keys").write_text("".join(f"key {key}\n" for key in keys))
    (folder / "page.txt").unlink(missing_ok=True)
    options += ("-cmd_script=keys", "-display_charset=utf-8", "-nopause")
    subprocess.run(
        [find("lynx"), *options, server.url],
        cwd=folder,
        env={"TERM": "xterm", "LC_ALL": "C.UTF-8", "HOME": str(folder), "PATH": os.environ["PATH"]},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT,
        check=True,
    )
    return (folder / "page.txt").read_text()


SEND = ["^I", "^I", "^J"]  # From the message box.


def test_a_conversation_in_lynx_without_cookies(ullm, tmp_path):
    with serving(ullm, write_greeter(tmp_path), "--api-key", "sesame") as server:
        page = lynx(server, tmp_path, [*"<i>Hi", *SEND], "-auth=any:sesame", "-cookies")
    assert page.index("<i>Hi") < page.index(GREETING) < page.index("tokens/s") < page.index("Retry")


def test_lynx_shows_markdown_and_lists_its_conversations(ullm, tmp_path):
    with serving(ullm, write_speaker(tmp_path, *MARKDOWN)) as server:
        page = lynx(server, tmp_path, [*"Other", *SEND], "-accept_all_cookies")
        assert "* A bold <i>\n" in page and "\nif a:\n    b()\n" in page
        new = [*["^I"] * 5, "^J"]  # From Stop.
        page = lynx(server, tmp_path, [*"Mine", *SEND, *new], "-accept_all_cookies")
    assert "Your conversations" in page and "Mine" in page and "Other" not in page


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def wait(self, condition):
        from selenium.common import WebDriverException
        from selenium.webdriver.support.wait import WebDriverWait

        waiting = WebDriverWait(self.driver, TIMEOUT, 0.1, [WebDriverException])
        return waiting.until(lambda _: condition())

    def element(self, selector):
        return self.wait(lambda: self.driver.find_element("css selector", selector))

    def bubbles(self):
        return [bubble.text for bubble in self.driver.find_elements("css selector", ".bubble")]

    def press(self, name):
        page = self.element("html")
        self.element(f"[name={name}]").click()
        self.wait(lambda: self.element("html") != page)


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = find("chromium")
    options.page_load_strategy = "none"  # A page that is still arriving must be usable.
    options.add_experimental_option(
        "prefs", {"profile.managed_default_content_settings.javascript": 2}
    )
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--no-proxy-server"):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(find("chromedriver"))) as driver:
        browser = Browser(driver)
        driver.get("data:text/html,<noscript><p id=off>Scripts are off.</p></noscript>")
        browser.element("#off")
        yield browser


@pytest.mark.full
def test_a_conversation_in_chromium(ullm, tmp_path, browser):
    with serving(ullm, write_greeter(tmp_path)) as server:
        browser.driver.get(server.url)
        browser.element("#system").send_keys("Be brief.")
        browser.element("#message").send_keys(f"{MARKUP}\n  two")
        for button in ("send", "retry"):
            browser.press(button)
            assert "tokens/s" in browser.element(".note").text
            assert browser.bubbles() == [f"{MARKUP}\n  two", GREETING]
            assert not browser.element("[name=stop]").is_displayed()
        browser.press("new")
        assert browser.element("#system").get_property("value") == "Be brief."
        assert browser.bubbles() == []


@pytest.mark.full
def test_chromium_shows_markdown_and_finds_it_after_a_restart(ullm, tmp_path, browser):
    model, state = write_speaker(tmp_path, *MARKDOWN), {"XDG_STATE_HOME": str(tmp_path)}
    with serving(ullm, model, environment=state) as server:
        browser.driver.get(server.url)
        browser.element("#message").send_keys(MARKUP)
        browser.press("send")
        assert "tokens/s" in browser.element(".note").text
    with serving(ullm, model, environment=state) as server:
        browser.driver.get(server.url)
        assert browser.element("#log li a").text == MARKUP
        browser.element("#log li a").click()
        assert browser.element(".bubble li strong").text == "bold"
        assert browser.element(".bubble pre").text == "if a:\n    b()"


@pytest.mark.full
def test_chromium_shows_a_reply_as_it_is_written_and_stops_it(ullm, tmp_path, browser):
    endless = write_chain(tmp_path, {byte("\n"): byte("z"), byte("z"): byte("z")}, 1 << 18)
    with serving(ullm, endless, "--ctx", 1 << 18) as server:
        browser.driver.get(server.url)
        browser.element("#message").send_keys("Hi")
        browser.press("send")
        browser.wait(lambda: browser.element(".assistant .bubble").text.startswith("zzz"))
        browser.press("stop")
        assert browser.element(".note").text == "Stopped."
        assert browser.bubbles()[1].startswith("zzz")
