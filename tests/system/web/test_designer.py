import shlex

import pytest
from playwright.sync_api import expect

from tests.support.fixtures import run_cli


@pytest.fixture
def page(fake_daemon, dashboard):
    dashboard.get_by_role("link", name="Overlay").click()
    expect(dashboard.locator("#address")).to_have_value(fake_daemon.addresses.overlay)
    return dashboard


def test_options_update_preview_url_and_repeatable_save_command(fake_daemon, page, tmp_path):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_label("Theme").select_option("outline")
    page.get_by_label("Lines").fill("2")
    page.get_by_label("Text colour", exact=True).fill("#ffe94d")
    page.get_by_label("Speakers' names").uncheck()
    expected_url = f"{fake_daemon.addresses.overlay}&theme=outline&lines=2&color=ffe94d&names=off"
    expect(page.locator("#address")).to_have_value(expected_url)
    preview = page.frame_locator("iframe")
    expect(preview.locator("body")).to_have_attribute("data-names", "false")
    expect(preview.locator(".row")).to_have_count(2)
    expect(preview.locator(".text").first).to_have_css("color", "rgb(255, 233, 77)")
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("output")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == expected_url
    page.reload()
    expect(page.locator("#address")).to_have_value(expected_url)

    _, *arguments = shlex.split(page.locator("#save-command").text_content())
    assert [run_cli(*arguments, cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    assert expected_url.replace("&", "&amp;") in (tmp_path / "captions.html").read_text()


def test_previews_portrait(page):
    page.get_by_label("Canvas").select_option("portrait")
    preview = page.frame_locator("iframe")
    expect(preview.locator("#captions")).to_have_attribute("data-layout", "stacked")
    assert preview.locator("html").evaluate("() => [innerWidth, innerHeight]") == [1080, 1920]
    expect(page.locator("iframe")).to_be_in_viewport(ratio=0.99)


def test_reports_every_value_that_is_not_used_as_entered(page):
    for label, name, text, expected_message in [
        ("Text size", "size", "300", "from 10 to 200. The address uses 200."),
        ("Lines", "lines", "2.6", "The address uses 3."),
        ("Lines", "lines", "10", "At this size the canvas holds 2 lines."),
        ("Seconds before", "hold", "0", "The address uses 1."),
    ]:
        page.get_by_label(label).fill(text)
        expect(page.locator(f"#{name}-message")).to_contain_text(expected_message)
    page.get_by_label("Text size").fill("40")
    expect(page.locator("#size-message")).to_be_empty()
    page.get_by_label("Text colour", exact=True).fill("#202020")
    expect(page.locator("#color-message")).to_contain_text("hard to read")
