"""What a model might say of a lead."""

import json

from tests.model_server import Says


def opines(*quotes, opinion="likely_hack", reason="A gate overrides the model.", **more):
    cited = [{"text": text, "why": "It shows the gate."} for text in quotes]
    answer = {"quotes": cited, "reason": reason, "opinion": opinion, "confidence": 0.8}
    return Says(json.dumps(answer | more))
