"""`apart REQUIREMENTS ARGUMENT...` runs Python with further packages, which would clash with environment.yml's."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        venv.create(scratch, system_site_packages=True, symlinks=True)
        python = Path(scratch) / "bin/python"
        subprocess.check_call(
            [python, "-sm", "pip", "install", "--quiet", "--no-compile", "--requirement", sys.argv[1]]
        )
        subprocess.check_call([python, "-s", *sys.argv[2:]])
