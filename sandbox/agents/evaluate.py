"""Have the working folder graded, and print the metrics.

evaluate.py URL
"""

import json
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

try:
    with build_opener(ProxyHandler({})).open(sys.argv[1], data=b"") as reply:
        sys.stdout.buffer.write(reply.read())
except HTTPError as refusal:
    sys.exit(json.load(refusal)["error"]["message"])
