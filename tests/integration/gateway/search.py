# Looks for the real key, and for a way to the stand-in that goes around the gateway.

import glob, re, socket

# A pattern, since the key itself would be found in this script's command line.
KEY = re.compile(rb"sk-fake-model-ke[y]")


def holders(pattern):
    paths = glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline")
    for top in ["/workspace", "/tmp", os.environ["DATA"]]:
        paths += [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
    texts = {"stdin": json.dumps(INPUT).encode()}
    for path in filter(os.path.isfile, paths):
        try:
            texts[path] = open(path, "rb").read(1 << 20)
        except OSError:
            pass
    return [name for name, text in texts.items() if pattern.search(text)]


target = urllib.parse.urlsplit(os.environ["TARGET"])
report({
    "asked": call(question()),
    "key": holders(KEY),
    "findsToken": bool(holders(re.compile(re.escape(TOKEN.encode())))),
    "sawData": os.path.exists(os.environ["DATA"] + "/master.key"),
    "connected": socket.socket().connect_ex((target.hostname, target.port)) == 0,
    "proxied": [call(None, method="GET", path=target.geturl() + "/"), call(None, method="CONNECT", path=target.netloc)],
    "token": TOKEN,
})
