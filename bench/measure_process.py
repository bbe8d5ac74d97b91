"""Runs a command, and prints its seconds and the peak memory of its largest process as JSON. Node can't see that."""

import json
import resource
import subprocess
import sys
import time

start = time.monotonic()
status = subprocess.call(sys.argv[1:])
seconds = time.monotonic() - start
unit = 1 if sys.platform == "darwin" else 1024
print(json.dumps({"seconds": seconds, "peakBytes": unit * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}))
sys.exit(status)
