"""Guard an OpenAI client by changing its base URL.

Start `veraguard serve --action drop --upstream http://127.0.0.1:8000/v1`, then run
`python examples/proxy_client.py MODEL [URL]`, where MODEL is one that the upstream serves.
Anthropic's client takes the URL as it is, without `/v1`.
"""

import argparse
import os

from openai import OpenAI

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("url", nargs="?", default="http://127.0.0.1:8377")
options = parser.parse_args()

messages = [{"role": "user", "content": "Tell me three things about the moon."}]
key = os.getenv("VERAGUARD_API_KEY", "unused")

with OpenAI(base_url=f"{options.url}/v1", api_key=key) as client:
    completion = client.chat.completions.create(model=options.model, messages=messages)
    print(completion.choices[0].message.content)
    print(completion.veraguard)

    # A stream arrives a checked sentence at a time, and its last chunk has the summary.
    stream = client.chat.completions.create(model=options.model, messages=messages, stream=True)
    for chunk in stream:
        for choice in chunk.choices:
            print(choice.delta.content or "", end="", flush=True)
    print(f"\n{chunk.veraguard}")
