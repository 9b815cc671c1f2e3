"""`moodprint review` in a subprocess."""

import signal
import subprocess
from contextlib import contextmanager

from tests.support.fixtures import MOODPRINT


@contextmanager
def run_review_server(*arguments):
    """Yield the page's URL. The server must exit cleanly on SIGINT afterwards."""
    command = [*MOODPRINT, "review", "--no-open", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next((line.split()[1] for line in process.stdout if line.startswith("Review ")), None)
            assert url, process.stderr.read()
            yield url
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
        finally:
            process.kill()
