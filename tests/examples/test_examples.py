"""Runs the examples as a user would. LOAD_C and LOAD_CPP name the compiled ones."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import pyvips

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
SAMPLE = ROOT / "tests/data/sample.jph"
MEAN, QUARTER_MEAN = 102, 103  # As OpenJPEG decodes it


def make_folder(test):
    """A folder with the sample and a truncated copy."""
    folder = Path(tempfile.mkdtemp())
    test.addCleanup(shutil.rmtree, folder)
    shutil.copy(SAMPLE, folder)
    (folder / "cut.jph").write_bytes(SAMPLE.read_bytes()[:20000])
    return folder


class Bindings(unittest.TestCase):
    def check(self, *command):
        output = subprocess.check_output([*command, SAMPLE], text=True, timeout=120)
        lines = output.splitlines()
        self.assertEqual(
            lines[:4],
            [
                f"file: 800x600, mean {MEAN}, by htj2kload",
                f"buffer: 800x600, mean {MEAN}, by htj2kload_buffer",
                f"stream: 800x600, mean {MEAN}, by htj2kload_source",
                f"options: 200x150, mean {QUARTER_MEAN}, by htj2kload",
            ],
        )
        self.assertGreater(json.loads(lines[4].removeprefix("stats: "))["cpu_blocks"], 0)
        self.assertRegex(lines[5], "^error: htj2kload.*truncated")

    def test_python(self):
        self.check(sys.executable, EXAMPLES / "load.py")

    def test_ruby(self):
        self.check("ruby", EXAMPLES / "load.rb")

    def test_c(self):
        self.check(os.environ["LOAD_C"])

    def test_cpp(self):
        self.check(os.environ["LOAD_CPP"])


class Server(unittest.TestCase):
    def start(self, *options):
        self.folder = make_folder(self)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
            server = subprocess.Popen(
                [sys.executable, "-m", "gunicorn", "--bind", f"fd://{listener.fileno()}", *options, "server:app"],
                cwd=EXAMPLES,
                env=os.environ | {"IMAGE_DIR": str(self.folder)},
                pass_fds=[listener.fileno()],
            )
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read()
        connection.close()
        return response.status, body

    def check_picture(self, path, wanted):
        status, body = self.get(path)
        self.assertEqual(status, 200)
        image = pyvips.Image.new_from_buffer(body, "")
        self.assertEqual((image.width, image.height), (wanted.width, wanted.height))
        self.assertLess((image - wanted).abs().avg(), 3)

    def check_pictures(self):
        whole = pyvips.Image.htj2kload(str(SAMPLE))
        self.check_picture("/thumbnail/sample.jph?size=400", whole.resize(0.5))
        self.check_picture("/region/sample.jph?x=500&y=150&width=200&height=100", whole.crop(500, 150, 200, 100))
        self.check_picture("/region/sample.jph?x=200&page=1", whole.resize(0.5).crop(200, 0, 200, 300))

    def test_threads(self):
        self.start("--threads", "4")
        self.check_pictures()

    def test_preforked_workers(self):
        self.start("--workers", "2", "--preload")
        self.check_pictures()

    def test_bad_requests(self):
        self.start()
        (self.folder / "link.jph").symlink_to(SAMPLE)
        for path, status in {
            "/thumbnail/missing.jph": 404,
            "/thumbnail/link.jph": 404,
            f"/thumbnail/..%2F{self.folder.name}%2Fsample.jph": 404,
            "/thumbnail/sample.jph[page=1]": 404,
            "/thumbnail/sample.jph?size=0": 400,
            "/thumbnail/sample.jph?size=2049": 400,
            "/region/sample.jph?x=800": 400,
            "/region/sample.jph?y=-1": 400,
            "/region/sample.jph?page=6": 400,
            "/region/cut.jph": 422,
        }.items():
            self.assertEqual(self.get(path)[0], status, path)


class Dask(unittest.TestCase):
    def test_folder(self):
        folder = make_folder(self)
        command = [sys.executable, EXAMPLES / "convert_folder.py", folder, folder / "out"]
        run = subprocess.run(command, capture_output=True, text=True, timeout=300)
        self.assertEqual((run.returncode, run.stdout), (1, "1 converted, 1 failed\n"), run.stderr)
        self.assertRegex(run.stderr, r"(?s)cut\.jph: .*truncated")
        self.assertEqual(os.listdir(folder / "out"), ["sample.jph.tif"])
        converted = pyvips.Image.new_from_file(str(folder / "out/sample.jph.tif"))
        self.assertEqual((converted - pyvips.Image.htj2kload(str(SAMPLE))).abs().max(), 0)


if __name__ == "__main__":
    unittest.main()
