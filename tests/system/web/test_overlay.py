import pytest
from playwright.sync_api import expect

from moodprint.emotion.labels import EMOTIONS
from moodprint.events import Prosody
from tests.support.browser import find_accessibility_violations, freeze_clock, wait_for_condition
from tests.support.fake_daemon import ARABIC, MARKUP, make_emotion

GET_WORD_BOXES = """root => {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const words = [];
  for (let node; (node = walker.nextNode()); ) {
    if (!node.parentElement.closest(".text")) continue;
    const clip = node.parentElement.closest(".body").getBoundingClientRect();
    for (const { 0: word, index } of node.data.matchAll(/\\S+/g)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      const { left, right, top, bottom } = range.getBoundingClientRect();
      const isVisible = clip.top <= (top + bottom) / 2 && (top + bottom) / 2 < clip.bottom;
      const lineCount = new Set([...range.getClientRects()].map((box) => box.top)).size;
      const isInside = left >= clip.left - 1 && right <= clip.right + 1;
      words.push({ word, x: left, y: top, isVisible, isInside, lineCount });
    }
  }
  return words;
}"""
SENTENCE = "They turned us down again, after three years of work, and gave no reason at all in the letter"


def get_word_boxes(page):
    return page.locator("#captions").evaluate(GET_WORD_BOXES)


@pytest.mark.parametrize(("width", "height"), [(1920, 1080), (1080, 1920)])
def test_words_do_not_move_when_partial_becomes_final(open_overlay, width, height):
    daemon, page = open_overlay("lines=5")
    page.set_viewport_size({"width": width, "height": height})
    daemon.name_speaker("s1", "Christopher Lee")
    daemon.publish_partial(SENTENCE)
    expect(page.locator(".partial")).to_be_visible()
    partial_boxes = get_word_boxes(page)
    word_count = len(SENTENCE.split())
    daemon.publish_turn(SENTENCE, word_confidences=[0.2] * word_count, prosody=Prosody(0, 0, 150, [1, 4]))
    expect(page.locator(".turn em")).to_have_count(2)
    assert get_word_boxes(page) == [pytest.approx(box, abs=0.5) for box in partial_boxes]
    assert len({box["y"] for box in partial_boxes}) > 1
    expect(page.locator(".row")).to_have_count(1)

    daemon.publish_partial(SENTENCE[:75])
    expect(page.locator(".partial .text")).to_have_text(SENTENCE[:75])
    panel_box = page.locator("#captions").bounding_box()
    daemon.publish_partial("They")
    expect(page.locator(".partial .text")).to_have_text("They")
    assert page.locator("#captions").bounding_box() == panel_box
    daemon.publish_partial("")
    expect(page.locator(".partial")).to_have_count(0)


def test_shows_names_emotions_and_bursts(open_overlay):
    daemon, page = open_overlay("lines=10")
    daemon.publish_turn("Plain")
    daemon.publish_turn("Doubtful", label="angry", probability=0.4)
    daemon.publish_turn("")
    daemon.publish_turn("Glad", "s2", "happy")
    daemon.publish_burst("laugh", None)
    daemon.name_speaker("s1", "Ann")
    expected = ["AnnPlain", "AnnDoubtful", "Speaker 2Glad 😄happy", "[laughs] 😄happy"]
    expect(page.locator(".row")).to_have_text(expected)
    daemon.merge_speakers("s2", "s1")
    expect(page.locator(".name")).to_have_text(["Ann", "Ann", "Ann"])
    daemon.name_speaker("s2", "Speaker 2")
    expect(page.locator(".row")).to_have_text(expected)
    daemon.publish_status("paused")
    expect(page.locator("#captions")).to_be_hidden()


def test_revisions_update_rows_and_model_does_not_override_user(open_overlay):
    daemon, page = open_overlay("lines=10", mask=("darn",))
    first_turn = daemon.publish_turn("One too", word_confidences=[1, 0.1])
    second_turn = daemon.publish_turn("Three", "s2")
    daemon.publish_revision(first_turn, "user", text="One darn two")
    daemon.publish_revision(first_turn, text="Won", speaker="s2", emotion=make_emotion("sad"))
    daemon.publish_revision(second_turn, speaker="s1")
    expect(page.locator(".row")).to_have_text(["Speaker 2One […] two 😢sad", "Speaker 1Three"])
    expect(page.locator(".doubtful")).to_have_count(0)


def publish_marked_turns(daemon):
    text, confidences = "Ann, call 715 139 maybe now", [1, 0.9, 0.95, 0.4, 0.51, 0.49]
    daemon.publish_turn(text, word_confidences=confidences, prosody=Prosody(12, 3, 150, [1]))
    daemon.publish_turn("Annual", "s2", channel=1, prosody=Prosody(-14, None, 100))
    daemon.publish_turn("Ordinary", "s2", channel=1, prosody=Prosody(3, 0, 100))


def test_marks_doubt_tone_microphone_side_and_listed_words(open_overlay):
    daemon, page = open_overlay("lines=10", call=True, highlight=("ann",))
    publish_marked_turns(daemon)
    expect(page.locator(".name")).to_have_text(["You", "Speaker 2", "Speaker 2"])
    expect(page.locator(".doubtful")).to_have_text(["715", "139", "now"])
    expect(page.locator(".doubtful").first).to_have_css("text-decoration-line", "underline")
    expect(page.locator("em")).to_have_text(["call"])
    expect(page.locator("mark")).to_have_text(["Ann"])
    expect(page.locator(".tone")).to_have_text(["(raised voice)", "(hushed)"])


def test_each_mark_can_be_switched_off(open_overlay):
    daemon, page = open_overlay("doubt=off&tone=off&you=off&highlights=off", call=True, highlight=("ann",))
    publish_marked_turns(daemon)
    expect(page.locator(".name")).to_have_text(["Speaker 1", "Speaker 2", "Speaker 2"])
    expect(page.locator(".doubtful, em, mark, .tone")).to_have_count(0)


def test_new_page_has_names_but_no_earlier_captions(open_overlay):
    daemon, page = open_overlay()
    daemon.name_speaker("s1", "Ann")
    daemon.publish_turn("A secret")
    page.reload()
    wait_for_condition(page, "listening")
    daemon.publish_turn("Hello")
    expect(page.locator(".row")).to_have_text(["AnnHello"])
    assert daemon.addresses.dashboard.split("token=")[1] not in page.content()


def test_every_line_is_shown_for_its_reading_time_and_then_fades(open_overlay, open_page):
    page, words = open_page(), [f"word{number}" for number in range(45)]
    clock = freeze_clock(page)
    daemon, _ = open_overlay("lines=2&hold=4", page)
    daemon.publish_turn(" ".join(words))
    expect(page.locator(".turn")).to_be_visible()
    visible_seconds = dict.fromkeys(words, 0.0)
    while visible_words := [box["word"] for box in get_word_boxes(page) if box["isVisible"]]:
        assert len(visible_words) < len(words) / 2
        expect(page.locator(".name")).to_be_in_viewport()
        for word in visible_words:
            visible_seconds[word] += 0.5
        clock.run_for(500)
    assert min(visible_seconds.values()) >= 1
    assert 4 <= visible_seconds[words[-1]] <= 10
    expect(page.locator("#captions")).to_be_hidden()


@pytest.mark.parametrize(("width", "height", "default_size"), [(1920, 1080, 40), (1080, 1920, 48)])
def test_text_and_names_fit_at_every_size(fake_daemon, open_page, width, height, default_size):
    page = open_page()
    page.set_viewport_size({"width": width, "height": height})
    page.emulate_media(reduced_motion="reduce")
    fake_daemon.name_speaker("s1", "Christopher Alexander Johnson")
    texts = [
        "Our responsibilities are extraordinary",
        f"{ARABIC} {ARABIC}",
        "今日はとても良い天気ですね。散歩に行きましょう。",
    ]
    for size in ("", 10, 64, 100, 120, 200):
        page.goto(f"{fake_daemon.addresses.overlay}&hold=3600&lines=10&size={size}")
        wait_for_condition(page, "listening")
        assert round(page.evaluate("parseFloat(getComputedStyle(document.body).fontSize)")) == (
            size or default_size
        )
        for index, text in enumerate(texts):
            fake_daemon.publish_turn(text, f"s{index + 1}", "surprised")
        expect(page.locator(".text").last).to_have_text(texts[-1])
        boxes = get_word_boxes(page)
        assert all(box["isInside"] for box in boxes), size
        assert [box for box in boxes[:-1] if box["lineCount"] > 1] == [], size  # Japanese breaks anywhere
        expect(page.locator("#captions")).to_be_in_viewport(ratio=1)
        for name in page.locator(".row:not([data-queued]) .name").all():
            expect(name).to_be_in_viewport(ratio=0.99)


def test_no_width_is_reserved_for_absent_names_or_emotions(open_overlay):
    daemon, page = open_overlay("names=off")
    daemon.publish_turn(SENTENCE)
    assert (
        page.locator(".content").bounding_box()["width"]
        > 0.93 * page.locator("#captions").bounding_box()["width"]
    )
    assert (
        page.locator(".text").bounding_box()["width"] > 0.8 * page.locator(".content").bounding_box()["width"]
    )


def test_markup_stays_text_and_arabic_is_right_to_left(open_overlay):
    daemon, page = open_overlay("lines=10")
    daemon.name_speaker("s2", "Ann")
    daemon.publish_turn(ARABIC, "s2", "happy", language="ar")
    badge_x, text_x, name_x = (
        page.locator(part).bounding_box()["x"] for part in (".badge", ".text", ".name")
    )
    assert badge_x < text_x < name_x
    daemon.name_speaker("s1", MARKUP)
    daemon.publish_turn(MARKUP)
    daemon.publish_partial(MARKUP)
    expect(page.locator(".text")).to_have_text([ARABIC, MARKUP, MARKUP])
    expect(page.locator(".name").last).to_have_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)
    expect(page.locator(".text").last).to_have_css("direction", "ltr")


def test_url_options_set_the_appearance(open_overlay):
    daemon, page = open_overlay(
        "size=20px&position=TOP-LEFT&names=off&emotion=off&bursts=0&partials=off&status=on&lines=x"
        "&color=FFE94D&background=%23102030"
    )
    daemon.publish_partial("Unfinished")
    daemon.publish_burst("laugh")
    daemon.publish_turn("Glad", label="happy")
    panel, text = page.locator("#captions"), page.locator(".text")
    expect(panel).to_have_text("Glad")
    expect(text).to_have_css("font-size", "20px")
    expect(text).to_have_css("color", "rgb(255, 233, 77)")
    expect(panel).to_have_css("background-color", "rgb(16, 32, 48)")
    assert max(panel.bounding_box()[axis] for axis in "xy") < 50
    page.add_style_tag(content="body { font-family: serif }")  # as OBS adds custom CSS
    expect(text).to_have_css("font-family", "serif")
    daemon.publish_status("paused")
    expect(page.locator("#notice")).to_have_text("Paused")


@pytest.mark.parametrize(
    ("query", "video_color"),
    [("theme=dark", "white"), ("theme=light", "black"), ("background=e08030", "white")],
)
def test_accessible_over_worst_case_video(open_overlay, query, video_color):
    daemon, page = open_overlay(f"lines=10&{query}")
    for index, label in enumerate(EMOTIONS):
        daemon.publish_turn("Some words", f"s{index}", label)
    daemon.publish_partial("Unfinished")
    expect(page.locator(".row")).to_have_count(len(EMOTIONS) + 1)
    page.evaluate(f"document.documentElement.style.background = '{video_color}'")
    assert not find_accessibility_violations(page)
