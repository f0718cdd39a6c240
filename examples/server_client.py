"""Use a guard that runs in another process, from Python and over plain HTTP.

Start `veraguard serve`, then run `python examples/server_client.py [URL]`.
"""

import json
import os
import sys

import httpx

from veraguard import Guard, Verifier

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8377"
text = "Ice is cold. The moon is made of cheese. Fire is hot."

# Only the verifier differs from local use.
guard = Guard(Verifier.load(url), action="drop")
print("library:", guard.check(text).text)

key = os.getenv("VERAGUARD_API_KEY")
headers = {"Authorization": f"Bearer {key}"} if key else {}
with httpx.Client(base_url=url, headers=headers, timeout=120) as client:
    request = {"text": text, "context": [{"role": "user", "content": "Tell me three facts."}]}
    report = client.post("/v1/check", json=request).raise_for_status().json()
    print("check:  ", [statement["text"] for statement in report["flagged"]])
    print("        ", report["checked"], "checked,", report["unchecked"], "unchecked")

    statements = ["Fish swim in water.", "Fish swim in cheese."]
    scores = client.post("/v1/score", json={"statements": statements}).raise_for_status().json()
    print("score:  ", scores["scores"])

    # A model's tokens would go here, each sent as it is written.
    lines = [{"action": "drop"}, *({"text": text[i : i + 5]} for i in range(0, len(text), 5))]
    body = (json.dumps(line).encode() + b"\n" for line in lines)
    json_lines = {"Content-Type": "application/x-ndjson"}
    with client.stream("POST", "/v1/stream", content=body, headers=json_lines) as response:
        for line in response.raise_for_status().iter_lines():
            print("stream: ", line)
