"""Have the working folder graded or trained on, outside the sandbox, and print the answer.

ask.py URL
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
