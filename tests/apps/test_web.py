"""The chat page, the rating page and the report, in one browser."""

import re
import shutil
import threading
import time
from pathlib import Path

import pytest
import tiny
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from plato_fiction import Chatbot
from plato_fiction.apps import pages
from plato_fiction.apps.chat_page import chat_page
from plato_fiction.apps.rating_page import rating_page
from plato_fiction.cli import app
from plato_fiction.evaluation.ratings import make_tasks, read_ratings, save_rating
from plato_fiction.evaluation.report import render_report
from plato_fiction.evaluation.results import read_results
from plato_fiction.inference import Candidate, scheduler

MARKUP = "<script>window.ran = 1</script> <img src=x onerror='window.ran = 1'> **海** &amp; ${1 + 1} {{value}}"
EVALUATION = Path(__file__).parents[1] / "fixtures" / "v1" / "evaluation"
PHONE, DESKTOP = {"width": 390, "height": 700}, {"width": 1280, "height": 900}


class Parrot(Chatbot):
    """Puts the user's markup in the model's mouth too."""

    def read(self, draft, prompt):
        return Candidate(prompt.turns[-1], draft.score, finished=True)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def visit(browser, blocks, size):
    pages.launch(blocks, prevent_thread_lock=True, quiet=True)
    page, url = browser.new_page(viewport=size), blocks.local_url
    page.route(lambda address: not address.startswith(url), lambda route: route.abort())
    page.goto(url)
    return page


def press(page, name):
    page.get_by_role("button", name=name).click()


@pytest.fixture(scope="module")
def bots():
    model, tokenizer = tiny.model()
    model.generation_config.eos_token_id = []
    return {"tuned": Chatbot(model, tokenizer), "<i>parrot": Parrot(*tiny.model("gpt2"))}


@pytest.fixture(scope="module")
def chatting(browser, bots):
    blocks = chat_page(list(bots.items()), candidates=3, max_new_tokens=8, system=None, seed=0)
    page = visit(browser, blocks, DESKTOP)
    assert blocks.server_name == "127.0.0.1"
    expect(page.get_by_placeholder("Say something")).to_be_focused()  # Or it would take the focus in mid-typing.
    yield page
    page.close()
    blocks.close()


@pytest.fixture
def chat(chatting):
    chatting.set_viewport_size(DESKTOP)
    yield chatting
    press(chatting, "Start again")
    expect(chatting.get_by_test_id("user")).to_have_count(0)


def say(page, text):
    """Send a message. The page takes none while it is still answering, and empties the box when it does."""
    box = page.get_by_placeholder("Say something")
    box.fill(text)
    for _ in range(150):
        press(page, "Send")
        page.wait_for_timeout(200)
        if not box.input_value():
            break


def enter(page, settings):
    """Type settings until they stay. On a busy machine, gradio resets fields just after it first shows them."""
    if not page.get_by_label("Your name").is_visible():
        page.get_by_text("Settings").first.click()
    for _ in range(30):
        for label, value in settings.items():
            page.get_by_label(label).fill(value)
        page.wait_for_timeout(1000)
        if all(page.get_by_label(label).input_value() == value for label, value in settings.items()):
            break


def test_two_models_answer_side_by_side_or_stacked_and_markup_stays_text(chat, bots):
    say(chat, MARKUP)
    expect(chat.locator(".ranked td .plain-text")).to_have_count(6)
    [ranked] = bots["tuned"].candidates([MARKUP], candidates=3, max_new_tokens=8)
    expect(chat.get_by_test_id("user")).to_have_text([MARKUP, MARKUP])
    expect(chat.get_by_test_id("bot").last).to_have_text(MARKUP)
    expect(chat.locator(".ranked td .plain-text").last).to_have_text(MARKUP)
    expect(chat.locator(".ranked caption")).to_have_text(list(bots))
    scores = chat.locator(".ranked").first.locator("td:nth-child(3)")
    expect(scores).to_have_text([f"{candidate.score:.2f}" for candidate in ranked])
    left, right = (bubble.bounding_box() for bubble in chat.get_by_test_id("bot").all())
    assert left["x"] + left["width"] < right["x"]
    assert chat.evaluate("window.ran") is None and chat.locator("img[src=x]").count() == 0

    chat.set_viewport_size(PHONE)
    upper, lower = (table.bounding_box() for table in chat.locator(".ranked table").all())
    assert upper["y"] + upper["height"] <= lower["y"] and lower["x"] + lower["width"] <= PHONE["width"]
    assert chat.locator(".ranked td:nth-child(2)").last.bounding_box()["width"] > PHONE["width"] / 2


def test_send_is_easy_to_read(chat):
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    colours = "button => ['color', 'backgroundColor'].map(name => getComputedStyle(button)[name])"
    dark, light = sorted(map(luminance, chat.get_by_role("button", name="Send").evaluate(colours)))
    assert (light + 0.05) / (dark + 0.05) >= 4.5  # WCAG's level AA.


def test_a_conversation_outlasts_an_empty_message_and_a_reload(chat):
    say(chat, "hi")
    expect(chat.get_by_test_id("bot")).to_have_count(2)
    with chat.expect_response(re.compile("queue/join")):
        say(chat, "")
    chat.wait_for_timeout(1000)
    assert chat.get_by_test_id("bot").count() == 2
    chat.reload()
    expect(chat.get_by_test_id("bot")).to_have_count(2)
    enter(chat, {"Your name": "Ann", "number input for Candidates": "1"})
    say(chat, "tea ?")
    expect(chat.get_by_test_id("bot")).to_have_count(4)
    expect(chat.get_by_test_id("user")).to_have_text(["hi", "Ann: tea ?"] * 2)
    expect(chat.locator(".ranked td")).to_have_count(0)


@pytest.mark.parametrize("candidates", ["1", "3"])
def test_starting_again_stops_a_reply(chat, candidates, monkeypatch):
    steps, step, hurry = [], scheduler.step_together, threading.Event()
    monkeypatch.setattr(scheduler, "step_together", lambda *args: (steps.append(1), hurry.wait(0.5), step(*args))[-1])
    enter(chat, {"Your name": "", "number input for Candidates": candidates, "number input for Longest": "120"})
    say(chat, "hi")
    expect(chat.get_by_test_id("bot")).to_have_count(int(candidates == "1"))
    press(chat, "Start again")
    expect(chat.get_by_test_id("user")).to_have_count(0)
    taken = len(steps)
    time.sleep(1.2)
    assert len(steps) <= taken + 1 < 100 and chat.get_by_test_id("user").count() == 0
    hurry.set()
    say(chat, "hello")
    expect(chat.get_by_test_id("bot")).to_have_count(2)
    expect(chat.get_by_test_id("user")).to_have_text(["hello"] * 2)


def test_a_model_named_twice_gets_two_windows(tiny_checkpoint, monkeypatch):
    launched = []
    monkeypatch.setattr(pages, "launch", lambda blocks, **_: launched.append(blocks))
    CliRunner().invoke(app, ["chat", *[str(tiny_checkpoint)] * 2, "--web"], catch_exceptions=False)
    assert [block.get_block_name() for block in launched[0].blocks.values()].count("chatbot") == 2


def test_rating_on_a_phone_with_a_slip_a_restart_and_a_second_rater(browser, tmp_path):
    folder = shutil.copytree(EVALUATION, tmp_path / "report")
    first, second, *_ = tasks = make_tasks(read_results(folder)[1], "dee")
    blocks = rating_page(folder, rater="dee")
    assert "Blind ratings: 4." in (folder / "report.html").read_text(encoding="utf-8")
    page = visit(browser, blocks, PHONE)

    def answer(better):
        page.get_by_label("2: fully coherent").first.check()
        page.get_by_label("0: incoherent").last.check()
        page.get_by_label(better, exact=True).check()
        press(page, "Save and continue")

    def winners():
        return [(row["rater"], row["winner"]) for row in read_ratings(folder)[4:]]

    try:
        expect(page.get_by_text(f"0 of {len(tasks)} rated")).to_be_visible()
        expect(page.get_by_label("Rating as")).to_have_value("dee")
        press(page, "Save and continue")
        expect(page.get_by_text("Answer every question first.")).to_be_in_viewport()
        answer("A")
        expect(page.get_by_text(f"1 of {len(tasks)} rated")).to_be_in_viewport()
        expect(page.get_by_label("Conversation")).to_be_in_viewport()

        press(page, "Back")
        expect(page.get_by_label("A", exact=True)).to_be_checked()
        blocks.close()
        port, blocks = blocks.server_port, rating_page(folder, rater="dee")
        pages.launch(blocks, port=port, prevent_thread_lock=True, quiet=True)
        answer("B")
        expect(page.get_by_text("Each is saved at once")).to_be_in_viewport()
        assert winners() == [("dee", first.models[1])]

        save_rating(folder, second, rater="dee", coherence=[1, 1], winner=None)  # As from another tab.
        answer("A")
        expect(page.get_by_text("Someone has already rated these")).to_be_in_viewport()
        page.get_by_label("Rating as").fill("海")
        press(page, "Save and continue")
        page.wait_for_url(re.compile("rater=%E6%B5%B7"))
        assert winners()[1:] == [("dee", None), ("海", second.models[0])]
        page.reload()
        expect(page.get_by_label("Rating as")).to_have_value("海")
    finally:
        page.close()
        blocks.close()


def test_the_report_fits_a_phone_and_says_who_spoke(browser):
    results, rows = read_results(EVALUATION)
    turns = [{"role": "user", "content": "Ahoy."}, {"role": "assistant", "content": "Hello."}]
    rows = [row | {"messages": [*turns, {"role": "user", "name": "Ann", "content": "Tea?"}]} for row in rows]
    page = browser.new_page(viewport=PHONE)
    page.set_content(render_report(results, rows, read_ratings(EVALUATION)))
    expect(page.locator("article").first.locator(".turn")).to_have_text(["User: Ahoy.", "Model: Hello.", "Ann: Tea?"])
    expect(page.locator("tbody tr").first.locator(".model:visible")).to_have_count(len(results["models"]))
    widths = page.locator("html, .scroll").evaluate_all("all => all.map(each => each.scrollWidth - each.clientWidth)")
    lines = "all => all.map(each => new Set([...each.getClientRects()].map(box => Math.round(box.bottom / 8))).size)"
    assert widths == [0, 0] and set(page.locator(".number, b").evaluate_all(lines)) == {1}
    page.close()
