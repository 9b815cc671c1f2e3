from tests.support.fixtures import run_cli


def test_url_is_the_same_before_and_after_the_daemon_starts(unstarted_daemon):
    output_before_start = run_cli("overlay", "--port", unstarted_daemon.port).stdout
    url = unstarted_daemon.start().addresses.overlay
    assert output_before_start == f"{url}\n"
    assert run_cli("overlay", "names=no").stdout == f"{url}&names=no\n"
