"""Debian's JupyterHub with the shipped configuration, and what a browser would ask of it."""

import asyncio
import contextlib
import http.cookiejar
import importlib
import json
import shutil
import urllib.error
import urllib.parse
import urllib.request
import uuid
from pathlib import Path

from ..commands import PATIENCE, run, start, wait_until
from ..documents import TOP
from ..packages import unpacked

EXAMPLES = TOP / "etc/examples"
# As in Debian's unit. The hub reads the file of that name that ends in .py.
NAMED = Path("/etc/jupyterhub/config/jupyterhub_config.d/config.yaml")
CONFIG = NAMED.with_suffix(".py")
SPAWNER = Path("/etc/jupyterhub/sandlock_spawner.py")
STATE = Path("/var/lib/jupyterhub")
ADDRESS = "127.0.0.1:8000"
TOKEN = "the-token-of-the-tests"
# Under emulation a server takes a minute to start.
SLOW = 5 * PATIENCE
SETTINGS = f"""
c.JupyterHub.bind_url = "http://{ADDRESS}"
c.JupyterHub.services = [{{"name": "tests", "api_token": "{TOKEN}"}}]
scopes = ["admin:users", "admin:servers", "access:servers"]
c.JupyterHub.load_roles = [{{"name": "tests", "scopes": scopes, "services": ["tests"]}}]
c.JupyterHub.tornado_settings = {{"slow_spawn_timeout": 0, "slow_stop_timeout": 0}}
c.Spawner.start_timeout = c.Spawner.http_timeout = {SLOW}
c.Spawner.poll_interval = 1
"""


@contextlib.contextmanager
def installed():
    with unpacked("jupyterhub", "jupyter-notebook"):
        # Unpacking compiles nothing, and a student cannot store what they compile.
        modules = "jupyterhub.singleuser.app, ipykernel.kernelapp, nbconvert"
        run(["/usr/bin/python3", "-c", f"import {modules}"], timeout=SLOW).ok()
        importlib.invalidate_caches()
        yield


class Hub:
    """Use it inside installed(). `settings` are more lines for its configuration."""

    def __init__(self, settings="", sandlock=True):
        shutil.rmtree(STATE, ignore_errors=True)
        STATE.mkdir()
        CONFIG.write_text(SETTINGS + settings + "\n")
        if sandlock:
            self.add_example()
        self.start()

    def add_example(self):
        shutil.copy(EXAMPLES / SPAWNER.name, SPAWNER)
        CONFIG.write_text(CONFIG.read_text() + (EXAMPLES / "jupyterhub_config.py").read_text())

    def start(self):
        line = f"exec /usr/bin/python3 -m jupyterhub.app -f {NAMED} >> log 2>&1"
        # A Node that is not Debian's does not look there.
        self.job = start(line, cwd=STATE, env={"NODE_PATH": "/usr/share/nodejs"})
        self.wait()

    def wait(self):
        def answers():
            assert self.job.poll() is None, self.log()
            with contextlib.suppress(OSError):
                return self.ask("GET", "hub/api/users") is not None

        wait_until(answers, "the hub", SLOW)

    def stop(self):
        self.job.terminate()
        self.job.finish(timeout=SLOW)

    def log(self):
        return (STATE / "log").read_text()

    def open(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"token {TOKEN}"}
        request = urllib.request.Request(f"http://{ADDRESS}/{path}", data, headers, method=method)
        return urllib.request.urlopen(request, timeout=SLOW)

    def ask(self, method, path, body=None):
        with self.open(method, path, body) as answer:
            return json.loads(answer.read() or "{}")

    def try_server(self, user):
        """Returns the last event of the progress page, which has `ready` or `failed`."""
        if user not in [known["name"] for known in self.ask("GET", "hub/api/users")]:
            self.ask("POST", f"hub/api/users/{user}")
        with contextlib.suppress(urllib.error.HTTPError):
            self.ask("POST", f"hub/api/users/{user}/server")
        with self.open("GET", f"hub/api/users/{user}/server/progress") as events:
            lines = [line for line in events if line.startswith(b"data:")]
        return json.loads(lines[-1].removeprefix(b"data:"))

    def start_server(self, user):
        event = self.try_server(user)
        logs = run(f"cat ~{user}/.jupyterhub.log").out
        assert event.get("ready"), f"{event}\n{self.log()[-3000:]}\n{logs}"

    def has_server(self, user):
        model = self.ask("GET", f"hub/api/users/{user}")
        return bool(model["server"] or model["pending"])

    def stop_server(self, user):
        self.ask("DELETE", f"hub/api/users/{user}/server")
        wait_until(lambda: not self.has_server(user), "the server to stop", SLOW)

    def browse(self, user, password, path):
        """Logs in at the form, and follows the redirections to the server, and reads that file."""
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        form = urllib.parse.urlencode({"username": user, "password": password}).encode()
        browser = urllib.request.build_opener(cookies)
        browser.open(f"http://{ADDRESS}/hub/login?next=/user/{user}/tree", form, SLOW).close()
        url = f"http://{ADDRESS}/user/{user}/api/contents/{path}"
        with browser.open(url, timeout=SLOW) as page:
            return json.load(page)["content"]

    def converse(self, path, message, hear):
        """Sends one message on a web socket, and passes answers to hear() until it has a value."""
        from tornado.httpclient import HTTPRequest
        from tornado.websocket import websocket_connect

        async def talk():
            headers = {"Authorization": f"token {TOKEN}"}
            request = HTTPRequest(f"ws://{ADDRESS}/{path}", headers=headers, request_timeout=SLOW)
            with contextlib.closing(await websocket_connect(request)) as connection:
                await connection.write_message(json.dumps(message))
                while (result := hear(json.loads(await connection.read_message()))) is None:
                    pass
                return result

        return asyncio.run(asyncio.wait_for(talk(), SLOW))

    def kernel(self, user):
        """A function that runs a cell, and returns what it printed, or that the kernel died."""
        path = f"user/{user}/api/kernels"
        path += f"/{self.ask('POST', path, {})['id']}/channels"

        def execute(code):
            header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
            content = {"code": code, "silent": False}
            printed = []

            def hear(answer):
                said = answer["content"]
                if said.get("execution_state") == "restarting":
                    return "the kernel died"
                if answer["parent_header"].get("msg_id") == header["msg_id"]:
                    printed.append(said.get("text", ""))
                    if answer["msg_type"] == "error":
                        printed.append(f"{said['ename']}: {said['evalue']}")
                    if said.get("execution_state") == "idle":
                        return "".join(printed).strip()

            message = dict(header=header, parent_header={}, metadata={}, content=content)
            return self.converse(path, {**message, "channel": "shell"}, hear)

        return execute

    def terminal(self, user):
        """A function that types a line, and returns what the terminal shows, up to that text."""
        name = self.ask("POST", f"user/{user}/api/terminals", {})["name"]

        def type_line(line, until):
            shown = []

            def hear(answer):
                shown.extend(answer[1:] if answer[0] == "stdout" else [])
                return "".join(shown) if until in "".join(shown) else None

            path = f"user/{user}/terminals/websocket/{name}"
            return self.converse(path, ["stdin", f"{line}\r"], hear)

        return type_line


class UnitHub(Hub):
    """The same under Debian's own unit, in the virtual machine."""

    def start(self):
        run("systemctl daemon-reload && systemctl restart jupyterhub", timeout=SLOW).ok()
        self.job = start("exec journalctl --follow --unit jupyterhub > log", cwd=STATE)
        self.wait()

    def stop(self):
        run("systemctl stop jupyterhub", timeout=SLOW).ok()
        super().stop()
