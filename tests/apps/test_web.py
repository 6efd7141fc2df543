import shutil

import pytest
import tiny
from playwright.sync_api import expect, sync_playwright

from plato_fiction import Chatbot
from plato_fiction.apps.chat_page import chat_page, launch

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
MARKUP = "<script>window.ran = 1</script> <img src=x onerror='window.ran = 1'> **海** &amp; ${1 + 1} {{value}}"


class Parrot(Chatbot):
    """Puts the user's markup in the model's mouth too."""

    def candidates(self, conversations, **options):
        [ranked] = super().candidates(conversations, **options)
        return [[type(one)(conversations[0][-1]["content"], one.score, one.finished) for one in ranked]]


@pytest.fixture(scope="module")
def site():
    bots = {"tuned": Chatbot(*tiny.model()), "parrot": Parrot(*tiny.model("gpt2"))}
    blocks = chat_page(bots, candidates=3, max_new_tokens=8, system=None, seed=0)
    launch(blocks, prevent_thread_lock=True, quiet=True)
    with sync_playwright() as playwright:
        yield blocks, bots, playwright.chromium.launch(executable_path=shutil.which("chromium"))
    blocks.close()


@pytest.fixture
def page(site):
    blocks, _, browser = site
    page = browser.new_page()
    page.route(lambda url: not url.startswith(blocks.local_url), lambda route: route.abort())
    expect.set_options(timeout=30_000)
    page.goto(blocks.local_url)
    expect(page.get_by_placeholder("Say something")).to_be_focused()  # Or it would take the focus in mid-typing.
    yield page
    page.close()


def say(page, text):
    """Send a message. The page takes none while it is still answering, and empties the box when it does."""
    box = page.get_by_placeholder("Say something")
    box.fill(text)
    for _ in range(150):
        page.get_by_role("button", name="Send").click()
        page.wait_for_timeout(200)
        if not box.input_value():
            break


def enter(page, settings):
    """Type settings until they stay. On a busy machine, gradio resets fields just after it first shows them."""
    for _ in range(30):
        for label, value in settings.items():
            page.get_by_label(label).fill(value)
        page.wait_for_timeout(1000)
        if all(page.get_by_label(label).input_value() == value for label, value in settings.items()):
            break


def test_two_models_answer_side_by_side_and_markup_stays_text(site, page):
    blocks, bots, _ = site
    assert blocks.server_name == "127.0.0.1"
    say(page, MARKUP)
    expect(page.locator(".ranked td .plain-text")).to_have_count(6)
    [ranked] = bots["tuned"].candidates([MARKUP], candidates=3, max_new_tokens=8)
    expect(page.get_by_test_id("user")).to_have_text([MARKUP, MARKUP])
    expect(page.get_by_test_id("bot").last).to_have_text(MARKUP)
    expect(page.locator(".ranked td .plain-text").last).to_have_text(MARKUP)
    scores = page.locator(".ranked").first.locator("td:nth-child(3)")
    expect(scores).to_have_text([f"{candidate.score:.2f}" for candidate in ranked])
    left, right = (bubble.bounding_box() for bubble in page.get_by_test_id("bot").all())
    assert left["x"] + left["width"] < right["x"]
    assert page.evaluate("window.ran") is None and page.locator("img[src=x]").count() == 0


def test_one_candidate_streams_under_a_name_and_the_chat_can_start_again(page):
    page.get_by_text("Settings").first.click()
    enter(page, {"Your name": "Ann", "number input for Candidates": "1"})
    for turn, text in enumerate(["hi", "tea ?"], 1):
        say(page, text)
        expect(page.get_by_test_id("bot")).to_have_count(2 * turn)
    expect(page.get_by_test_id("user")).to_have_text(["Ann: hi", "Ann: tea ?"] * 2)
    expect(page.locator(".ranked td")).to_have_count(0)
    page.get_by_role("button", name="Start again").click()
    expect(page.get_by_test_id("user")).to_have_count(0)
    say(page, "hello")
    expect(page.get_by_test_id("user")).to_have_text(["Ann: hello"] * 2)
