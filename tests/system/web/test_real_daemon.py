"""The pages against the real daemon and its models."""

import signal

import numpy as np
from playwright.sync_api import expect

from moodprint_training.data import corpora
from moodprint_training.data.scenes import assemble_scene
from tests.support.browser import record_text_changes, wait_for_condition
from tests.support.fixtures import find_free_port, run_cli

OVERLAY_OPTIONS = "hold=3600&lines=10"
OBSERVE_PARTIALS = """new MutationObserver(() => (window.hadPartial ||= !!document.querySelector(".partial")))
  .observe(document.body, { subtree: true, childList: true })"""


def open_saved_overlay(open_page, port, directory):
    """Open the overlay before the daemon starts, so that it receives the first caption."""
    path = directory / "captions.html"
    assert run_cli("overlay", "--port", port, "--save", path, OVERLAY_OPTIONS).returncode == 0
    return wait_for_condition(open_page(path.as_uri()), "disconnected")


def test_captions_and_commands_work_through_a_restart(start_daemon, open_page, demo_recording, tmp_path):
    port = find_free_port()
    flags = ("--port", port, "--input", demo_recording, "--stay")
    overlay = open_saved_overlay(open_page, port, tmp_path)
    overlay.evaluate(OBSERVE_PARTIALS)
    daemon = start_daemon(*flags)
    dashboard = open_page(daemon.addresses.dashboard)
    expect(dashboard.locator(".log .turn").nth(3)).to_be_visible()
    dashboard.get_by_role("button", name="Pause").click()
    wait_for_condition(dashboard, "paused")
    expect(overlay.locator(".row")).to_have_count(0)
    assert overlay.evaluate("hadPartial")
    turns = daemon.get_events("turn")
    expect(dashboard.locator(".log .turn .text")).to_have_text([turn.text for turn in turns if turn.text])

    card, names = dashboard.locator(".card").first, dashboard.locator(".log .turn .name")
    card.locator("summary").click()
    card.get_by_label("Name", exact=True).fill("<b>Ann</b>")
    card.get_by_role("button", name="Save").click()
    for selector in (".log .name", ".card h3", "#timeline .name"):
        expect(dashboard.locator(selector).first).to_have_text("<b>Ann</b>")
    names_before_merge = names.all_text_contents()
    other_name = dashboard.locator(".card h3").nth(1).text_content()
    card.locator("summary").click()
    card.locator("select").select_option(label=other_name)
    card.get_by_role("button", name="Merge").click()
    dashboard.get_by_role("button", name=f"Keep “{other_name}”").click()
    expect(names).to_have_text([other_name if name == "<b>Ann</b>" else name for name in names_before_merge])
    dashboard.get_by_role("button", name="Undo").click()
    expect(names).to_have_text(names_before_merge)
    dashboard.get_by_role("button", name="Resume").click()
    expect(dashboard.get_by_role("button", name="Pause")).to_be_enabled()

    daemon.stop(signal.SIGKILL)
    for page in (overlay, dashboard):
        wait_for_condition(page, "disconnected")
    session = start_daemon(*flags).get_status().session
    for page in (overlay, dashboard):
        expect(page.locator(f".turn .name[data-session='{session}']").first).to_be_attached()
        expect(page.locator(".turn .text").first).to_have_text(turns[0].text)


def test_phrase_split_by_a_pause_is_masked(data, start_daemon, open_page, tmp_path):
    port, recording = find_free_port(), data.with_name("regressions") / "phrase-split-by-pause.opus"
    overlay = open_saved_overlay(open_page, port, tmp_path)
    get_text_states = record_text_changes(overlay)
    daemon = start_daemon("--port", port, "--input", recording, "--stay", "--mask", "jennifer will*")
    expect(overlay.locator(".turn", has_text="London")).to_have_count(2)
    assert daemon.get_events("turn")[0].text.rstrip(".,").endswith("Jennifer")  # the pause ends the turn
    displayed_text = " ".join(get_text_states()).lower()
    assert "[…]" in displayed_text
    assert [word for word in ("jennifer", "will") if word in displayed_text] == []


def test_angry_speech_at_the_microphone_changes_the_footprint(data, sound_server, start_daemon, open_page):
    recordings = corpora.load_corpus(data, "crema_d", "test")
    actor_recordings = [recording for recording in recordings if recording.speaker == recordings[0].speaker]
    neutral, angry = ([item for item in actor_recordings if item.label == label] for label in ("NEU", "ANG"))
    daemon = start_daemon("--speakers", 1)
    overlay = open_page(f"{daemon.addresses.overlay}&{OVERLAY_OPTIONS}")
    dashboard = open_page(daemon.addresses.dashboard)
    footprint = dashboard.locator(".card .badge .word")
    for page in (overlay, dashboard):
        wait_for_condition(page, "silent")  # the virtual microphone records only zeros
    sound_server.play_audio(assemble_scene(neutral[:1], np.random.default_rng(0)).audio)
    expect(footprint).to_have_text("neutral")
    sound_server.play_audio(assemble_scene(angry[:4], np.random.default_rng(0)).audio)
    expect(footprint).to_have_text("angry")
    expect(overlay.locator(".badge .word", has_text="angry").first).to_be_visible()
