"""A console in a process of its own, and Chromium to look at it with."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

PATIENCE = 60
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Console:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder
        self.address = process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:"), "the console did not start"
        parts = urlsplit(self.address)
        self.host, self.root, self.origin = parts.netloc, parts.path, f"http://{parts.netloc}"

    def request(self, path, body=None, **headers):
        """The status, content and headers of the answer. With a body it is a POST."""
        connection = HTTPConnection(self.host, timeout=PATIENCE)
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read(), response.headers
        finally:
            connection.close()

    def get(self, path):
        return json.loads(self.request(self.root + path)[1])

    def post(self, path, **body):
        return json.loads(self.request(self.root + path, json.dumps(body), origin=self.origin)[1])


@contextmanager
def running_console(folder, *options, env=None):
    command = [sys.executable, "-m", "labctl", "console", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True, env=env) as child:
        try:
            yield Console(child, folder)
        finally:
            child.terminate()
            child.wait(PATIENCE)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )
        try:
            yield browser
        finally:
            browser.close()


def wait_for(find):
    """The first value of `find` that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found
