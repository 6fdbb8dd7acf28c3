"""What the scripts of these tests call the gateway with."""

import http.client, json, os, sys, threading, time, urllib.parse

PREFIX = "ANTHROPIC" if "ANTHROPIC_BASE_URL" in os.environ else "OPENAI"
BASE = urllib.parse.urlsplit(os.environ[PREFIX + "_BASE_URL"])
TOKEN = os.environ[PREFIX + "_API_KEY"]
# Each provider's own client adds this to the base URL.
PATH = BASE.path + ("/v1/messages" if PREFIX == "ANTHROPIC" else "/chat/completions")
INPUT = json.load(sys.stdin)


def question(limit=1000, path=PATH, **members):
    said = [{"role": "user", "content": "Go on. " * 200}]
    if path.endswith("/responses"):
        return {"model": "fake-small", "input": said, "max_output_tokens": limit, **members}
    return {"model": "fake-small", "messages": said, "max_tokens": limit, **members}


def send(body, path=PATH, method="POST", headers=None):
    """Returns the answer with its body unread. Closing it hangs up."""
    connection = http.client.HTTPConnection(BASE.netloc)
    usual = {"authorization": "Bearer " + TOKEN, "connection": "close"}
    text = body if body is None or isinstance(body, str) else json.dumps(body)
    connection.request(method, path, text, usual if headers is None else headers)
    return connection.getresponse()


def call(body, **options):
    """Returns the status, or "broken" if the answer did not arrive whole."""
    answer = send(body, **options)
    try:
        answer.read()
    except (http.client.HTTPException, OSError):
        return "broken"
    return answer.status


def at_once(count, work):
    results = [None] * count

    def keep(number):
        results[number] = work(number)

    threads = [threading.Thread(target=keep, args=[number]) for number in range(count)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    return results


def report(value):
    print(json.dumps(value), flush=True)
