"""Reports and trends, made by the command and read in a real browser."""

import time
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

from moodprint.errors import MoodprintError
from moodprint.events import Prosody
from moodprint.sessions.session_log import get_log_path
from moodprint_clients.report import render_report
from moodprint_clients.report.trends import SESSIONS_PER_TASK, parse_since, render_trends
from tests.support.browser import find_accessibility_violations
from tests.support.fixtures import run_cli
from tests.support.logs import SessionBuilder, build_long_session

MARKUP = '</script></style></title><img src=x onerror="document.title=1">{{ 7*7 }}'
EPISODE_PATH = Path(__file__).parents[2] / "support" / "episode.txt"
DAY_SECONDS = 86_400


@pytest.fixture
def open_report(open_page, tmp_path):
    def open_report(builder):
        path = tmp_path / "report.html"
        path.write_text(render_report(builder.save_log()), encoding="utf-8")
        return open_page(path.as_uri())

    return open_report


def write_report(directory, *arguments):
    process = run_cli("report", *arguments, cwd=directory)
    assert process.returncode == 0, process.stderr
    return directory / process.stdout.strip()


def test_layout_is_accessible_in_light_and_dark_themes_and_at_phone_width(open_report):
    page = open_report(
        build_long_session(4, seed=1).add_speaker("s1", "Wolfgang-Amadeus " * 4).add_burst("s2")
    )
    section_ids = page.locator("section").evaluate_all("sections => sections.map(section => section.id)")
    assert (
        " ".join(section_ids)
        == "overview sections footprints turning-points following talk-time bursts transcript"
    )
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert find_accessibility_violations(page) == []
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    page.emulate_media(media="print")  # from a dark screen
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_search_in_an_eight_hour_session(open_report):
    builder = (
        build_long_session(480)
        .add_turn("s2", "Crème brûlée, at last!", "happy")
        .add_turn("s1", "No creme for me.")
    )
    page = open_report(builder)
    lines = page.locator(".chunk p:not([hidden])")
    page.get_by_role("searchbox").fill("CREME")
    expect(lines).to_have_count(2)
    page.locator("select[name=speaker]").select_option("s2")
    expect(page.locator("output")).to_have_text("1 line")
    lines.locator("a").click()  # leaves the search, and shows the line among its neighbours
    expect(page.locator("output")).to_have_text("")
    expect(page.locator("p:target")).to_contain_text("Crème brûlée")
    expect(page.locator("p:target")).to_be_in_viewport()


def test_users_text_stays_text(open_report):
    builder = SessionBuilder(MARKUP.replace("/", "")).add_speaker(MARKUP, MARKUP)
    for _ in range(6):
        builder.add_turn(MARKUP, MARKUP, "angry").add_turn("s2", MARKUP, "angry").add_burst(MARKUP, MARKUP)
    page = open_report(builder)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    expect(page.locator(".chunk p span").first).to_have_text(MARKUP)


def test_sessions_without_talk_or_words(open_report):
    assert "No speech was heard" in open_report(SessionBuilder()).inner_text("main")
    assert "[coughs]" in open_report(SessionBuilder().add_burst(None, "cough").end_session()).inner_text(
        "#transcript"
    )
    assert "even-toned" in open_report(SessionBuilder().add_turn("s1", "").end_session()).inner_text(
        ".summary"
    )


def test_command_defaults_to_the_latest_session_with_turns_and_overwrites_nothing(tmp_path):
    builder = (
        SessionBuilder(start_time=1e9)
        .add_turn("s1", "I am so happy to see you!", "happy")
        .add_speaker("s1", "Ann")
        .end_session()
    )
    builder.save_log()
    SessionBuilder(start_time=2e9).end_session().save_log()
    first, second = write_report(tmp_path), write_report(tmp_path, builder.id, "--reread")
    assert (first.name, second.name) == (f"{builder.id}-report.html", f"{builder.id}-report-2.html")
    assert ["was rescored" in path.read_text() for path in (first, second)] == [False, True]
    assert "exists already" in run_cli("report", "-o", first).stderr
    assert "No speech was heard" in run_cli("report", "last", "--no-reread", "-o", "-").stdout


def test_report_on_a_recording(tmp_path, demo_recording, open_page):
    page = open_page(write_report(tmp_path, demo_recording, "--caption-model", "base").as_uri())
    expect(page.locator("#footprints .card")).to_have_count(2)


def test_report_on_a_transcript_has_its_footprints_and_turning_points(tmp_path, open_page):
    output = tmp_path / "episode.html"
    assert run_cli("analyze", "--text", EPISODE_PATH, "-o", output).returncode == 0
    page = open_page(output.as_uri())
    assert page.locator("#footprints .final-footprint b").all_inner_texts() == ["happy"] * 3
    assert "angry" in page.locator("#turning-points .chip").all_inner_texts()


def test_trends_follow_a_name_across_sessions(tmp_path, open_page):
    for days, label, name in [
        (40, "angry", "Ann"),
        (4, "sad", "Ann"),
        (3, "sad", "ANN"),
        (2, "happy", "Ann"),
        (1, "happy", "Ann"),
    ]:
        builder = (
            SessionBuilder(start_time=time.time() - days * DAY_SECONDS)
            .add_turn("s1", "Well.", label)
            .add_turn("s2", "So.", "fearful")
        )
        builder.add_speaker("s1", name).end_session().save_log()
    get_log_path("broken").write_bytes(get_log_path(builder.id).read_bytes().replace(b'"text"', b"text", 1))
    page = open_page(write_report(tmp_path, "--since", "30d").as_uri())
    assert page.locator("h2").all_inner_texts() == ["Ann"]
    assert page.locator("tbody .chip").all_inner_texts() == ["happy", "happy", "sad", "sad"]
    assert "happy more in the later half" in page.inner_text("section")
    assert "damaged: broken" in page.inner_text("footer")
    assert find_accessibility_violations(page) == []
    assert time.strftime("%b %Y", time.localtime(time.time() - DAY_SECONDS)) in page.inner_text("tbody")


def test_since_takes_spans_and_iso_dates_but_does_not_guess():
    for argument, days in [("7d", 7), ("2 Weeks ago", 14), ("36h", 1.5), ("6mo", 180)]:
        assert time.time() - parse_since(argument) == pytest.approx(days * DAY_SECONDS, abs=3700)
    assert parse_since("2027-01-31") == datetime(2027, 1, 31).timestamp()
    for argument in ["01/02/2027", "3m", "7", "99999999999y"]:
        with pytest.raises(MoodprintError, match="YYYY-MM-DD"):
            parse_since(argument)


def test_phrase_search_lands_on_the_first_match_and_a_filtered_print_has_a_notice(open_report):
    builder = build_long_session(10)
    for index in range(60):
        builder.add_turn("s1", f"A red apple, number {index}.").add_turn("s2", "The apple is red.")
    page = open_report(builder)
    page.locator(".chunk p").last.scroll_into_view_if_needed()
    page.get_by_role("searchbox").fill("“red  apple”")
    expect(page.locator("output")).to_have_text("60 lines")
    expect(page.locator(".chunk p:not([hidden])").first).to_be_in_viewport()
    expect(page.locator("#filter-notice")).to_be_hidden()
    page.emulate_media(media="print")
    expect(page.locator("#filter-notice")).to_be_visible()
    expect(page.locator("#filter-notice")).to_contain_text(
        f"Only 60 of {page.locator('.chunk p').count()} lines"
    )


def test_neutral_speaker_gets_prosody_charts_in_place_of_empty_emotion_charts(
    open_report, tmp_path, open_page
):
    for days in (2, 1):
        builder = SessionBuilder(start_time=time.time() - days * DAY_SECONDS).add_speaker("s1", "Ann")
        for index in range(5):
            builder.add_turn("s1", "Well, I see.", prosody=Prosody(float(index), float(days), 120.0))
        builder.save_log()
    for page in (open_report(builder), open_page(write_report(tmp_path, "--since", "3d").as_uri())):
        assert page.locator(".stream-chart, .footprint-chart, .columns").count() == 0
        assert page.locator(".prosody svg").count() == 3
    assert "1 to 2 semitones" in page.inner_text(".prosody")


def test_empty_trends_name_the_cause():
    assert "There are no sessions yet" in render_trends(0)
    SessionBuilder(start_time=1e9).add_turn("s1", "Hello.").save_log()
    assert "No session started in this period" in render_trends(2e9)
    assert "No speaker in these sessions has a name" in render_trends(0)


def test_trends_over_more_sessions_than_one_worker_task_count_each_once():
    for index in range(SESSIONS_PER_TASK + 10):
        SessionBuilder(start_time=1e9 + index).add_speaker("s1", "Ann").add_turn(
            "s1", "Hi.", "happy"
        ).save_log()
    output = run_cli("report", "--since", "2000-01-01", "-o", "-").stdout
    assert f">happy</span>&nbsp;×{SESSIONS_PER_TASK + 10}" in output
