"""`doorward demo --console`."""

from playwright.sync_api import expect

from tests.support.browser import Console, logged_in, visit


def test_the_simulated_door_keeps_running_and_leaves_nothing_behind(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Console("--console", command="demo") as demo:
        with logged_in(browser, demo.link()) as page:
            expect(page.locator("#health")).to_contain_text("Enrolled1 person")
            visit(page, "Attempts")
            expect(page.locator("#list tbody tr").first).to_be_visible()
        assert list(tmp_path.glob("doorward-*"))
        assert demo.stop() == 0
    assert not list(tmp_path.glob("doorward-*"))
