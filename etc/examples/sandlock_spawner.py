"""A JupyterHub spawner that starts each server as a login. jupyterhub_config.py selects it.

runuser opens the PAM session and starts a shell in it. The hub then tells that shell, through a
pipe, to become the server. So the server's variables never reach a program that runs as root,
and its API token is on no command line.
"""

import asyncio
import contextlib
import ctypes
import json
import os
import pwd
import re
import resource
import shlex
import shutil
import signal
import socket
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from urllib.parse import urlsplit

from jupyterhub.spawner import LocalProcessSpawner
from jupyterhub.utils import random_port

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
LOOPBACK = "127.0.0.1"
LOG = ".jupyterhub.log"
CLONE_NEWNET = 0x40000000
SANDBOX_MARK = 0x53
# For each server and direction. They use the hub's descriptors, so no user may have too many.
MAX_CONNECTIONS = 64
# An exam has no home. The server keeps none of the hub's descriptors, not even that of its log.
BECOME_SERVER = f"""
[ -w "$HOME" ] || HOME=$(mktemp -d) || exit
cd "${{SANDLOCK_START_IN:-$HOME}}" || exit
log=$HOME/{LOG}
(umask 077 && : > "$log") || log=/dev/null
exec "$@" < /dev/null >> "$log" 2>&1
"""

libc = ctypes.CDLL(None, use_errno=True)


class NotStarted(Exception):
    """The hub shows jupyterhub_message to the user."""

    def __init__(self, message):
        super().__init__(message)
        self.jupyterhub_message = message


def program(name):
    return shutil.which(name, path=SYSTEM_PATH) or name


def enter_network(namespace):
    if libc.setns(namespace.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


async def copy(source, target):
    loop = asyncio.get_running_loop()
    with contextlib.suppress(OSError):
        while data := await loop.sock_recv(source, 1 << 16):
            await loop.sock_sendall(target, data)
            # Neither call waits while data flows, and the hub has others to serve.
            await asyncio.sleep(0)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


class Bridge:
    """Connects a sandbox that has a network of its own: the proxy to it, and it to the hub's API.

    The hub holds every socket. A socket of the host's network that was handed into the sandbox
    could be connected anew, to any address.
    """

    def __init__(self, namespace):
        self.namespace = namespace
        self.tasks = set()
        # A few busy servers would use up the usual 1024.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def socket_inside(self):
        with open("/proc/thread-self/ns/net") as host:
            enter_network(self.namespace)
            try:
                return socket.socket()
            finally:
                enter_network(host)

    def run(self, work, owned):
        task = asyncio.ensure_future(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        task.add_done_callback(lambda _: owned.close())
        return task

    def forward(self, listener, port, make_socket, destination):
        """Returns the port, which the kernel chooses if it is 0."""
        self.run(self.accept(listener, make_socket, destination), listener)
        listener.setblocking(False)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((LOOPBACK, port))
        listener.listen()
        return listener.getsockname()[1]

    async def accept(self, listener, make_socket, destination):
        room = asyncio.Semaphore(MAX_CONNECTIONS)
        while await room.acquire():
            try:
                near, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:
                room.release()
                await asyncio.sleep(1)
                continue
            task = self.run(self.carry(near, make_socket, destination), near)
            task.add_done_callback(lambda _: room.release())

    async def carry(self, near, make_socket, destination):
        with contextlib.suppress(OSError), make_socket() as far:
            for end in (near, far):
                end.setblocking(False)
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(far, destination)
            await asyncio.gather(copy(near, far), copy(far, near))

    def close(self):
        for task in self.tasks:
            task.cancel()
        self.namespace.close()


class SandlockSpawner(LocalProcessSpawner):
    """self.proc is runuser, and self.pid is the server, so that is what the hub's signals reach."""

    bridge = None
    # The server's port and the API's, inside a network of the sandbox's own.
    inner_ports = None

    def get_state(self):
        return {**super().get_state(), "inner_ports": self.inner_ports}

    def load_state(self, state):
        super().load_state(state)
        self.inner_ports = state.get("inner_ports")

    def clear_state(self):
        super().clear_state()
        if self.bridge:
            self.bridge.close()
        self.bridge = self.inner_ports = None

    def read_proc(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")

    async def explain(self, *options):
        command = [program("sandlock"), "explain", "--json", *options, "--", self.user.name]
        child = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=DEVNULL)
        return json.loads((await child.communicate())[0] or "{}")

    async def log_in(self):
        """Sets self.pid to a shell in the new session, which waits for its script."""
        command = [program("runuser"), "-u", self.user.name, "--", "/bin/sh"]
        pipes = dict(stdin=PIPE, stdout=PIPE, stderr=STDOUT, bufsize=0)
        self.proc = Popen(command, env={}, cwd="/", start_new_session=True, **pipes)
        with contextlib.suppress(BrokenPipeError):
            self.proc.stdin.write(b"echo; echo pid=$$\n")
        os.set_blocking(self.proc.stdout.fileno(), False)
        said = b""
        while not (found := re.search(rb"\npid=(\d+)\n", said)):
            data = self.proc.stdout.read(4096)
            if data == b"" or len(said) > 4096:
                lines = said.decode(errors="replace").splitlines()
                ours = [line for line in lines if line.startswith("sandlock: ")]
                raise NotStarted(" ".join(ours or lines) or "the login ended at once")
            said += data or b""
            await asyncio.sleep(0.02)
        # The user's other processes could have made the shell say anything.
        if f"\nPPid:\t{self.proc.pid}\n" not in Path(f"/proc/{int(found[1])}/status").read_text():
            raise NotStarted("the login did not name its own process")
        self.pid = int(found[1])

    async def require_sandbox(self):
        """A sandbox marks its processes in the top byte of their limit on file locks."""
        limit = re.search(r"Max file locks +(\d+)", self.read_proc("limits"))
        marked = limit and int(limit[1]) >> 56 == SANDBOX_MARK
        if not marked and (await self.explain()).get("confined", True):
            raise NotStarted(
                "the server would not be confined; the administrator has to add "
                "pam_sandlock.so to /etc/pam.d/runuser, as `sandlock check` shows"
            )

    async def require_way_to(self, api):
        answer = await self.explain("--connect", api.netloc)
        if answer.get("connect") is False:
            raise NotStarted(
                f"the server could not reach the hub at {api.netloc}, which is refused by "
                f"{answer['setting']} at {answer['source']}"
            )

    def api(self):
        return urlsplit(self.hub_connect_url or self.hub.api_url)

    def open_bridge(self, port, server_port, api_port):
        # A pid that the hub stored before a reboot may now be another user's.
        if os.stat(f"/proc/{self.pid}").st_uid != pwd.getpwnam(self.user.name).pw_uid:
            raise ProcessLookupError(f"process {self.pid} is not the server")
        bridge = self.bridge = Bridge(open(f"/proc/{self.pid}/ns/net"))
        hub = self.api().hostname, self.api().port
        family = socket.AF_INET6 if ":" in hub[0] else socket.AF_INET
        inside = bridge.socket_inside
        self.port = bridge.forward(socket.socket(), port, inside, (LOOPBACK, server_port))
        api_port = bridge.forward(inside(), api_port, lambda: socket.socket(family), hub)
        self.inner_ports = [server_port, api_port]

    async def connect(self):
        """Returns the server's variables, with addresses that hold where it runs."""
        api = self.api()
        if os.path.samefile(f"/proc/{self.pid}/ns/net", "/proc/self/ns/net"):
            await self.require_way_to(api)
            self.port = self.port or random_port()
            return self.get_env()
        self.ip = LOOPBACK
        self.open_bridge(0, random_port(), 0)
        env = self.get_env()
        names = {"SERVICE_URL": 0, "API_URL": 1, "ACTIVITY_URL": 1}
        for name, index in names.items():
            url = urlsplit(env[f"JUPYTERHUB_{name}"])
            address = f"{LOOPBACK}:{self.inner_ports[index]}"
            env[f"JUPYTERHUB_{name}"] = url._replace(netloc=address).geturl()
        return env

    def script(self, env):
        """The login's own variables, which are those of PAM and the policy, win over the hub's."""
        for variable in self.read_proc("environ").split("\0"):
            env.pop(variable.partition("=")[0], None)
        command = [*self.cmd, *self.get_args()]
        if self.shell_cmd:
            command = [*self.shell_cmd, shlex.join(command)]
        exports = shlex.join(f"{name}={value}" for name, value in env.items())
        return f"export {exports}\nset -- {shlex.join(command)}{BECOME_SERVER}".encode()

    async def is_listening(self):
        """The user can fill the port's queue, so a blocking connect would stall the hub."""
        if self.bridge:
            probe, address = self.bridge.socket_inside(), (LOOPBACK, self.inner_ports[0])
        else:
            probe = socket.socket(socket.AF_INET6 if ":" in self.ip else socket.AF_INET)
            address = self.ip or LOOPBACK, self.port
        with probe, contextlib.suppress(OSError, asyncio.TimeoutError):
            probe.setblocking(False)
            await asyncio.wait_for(asyncio.get_running_loop().sock_connect(probe, address), 1)
            return True
        return False

    async def start(self):
        try:
            await self.log_in()
            await self.require_sandbox()
            script = self.script(await self.connect())
            await asyncio.to_thread(self.proc.stdin.write, script)
        finally:
            if self.proc:
                self.proc.stdin.close()
                self.proc.stdout.close()
        while (status := await self.poll()) is None:
            if await self.is_listening():
                return self.ip or LOOPBACK, self.port
            await asyncio.sleep(0.2)
        raise NotStarted(
            f"the server ended with status {status}; see ~/{LOG} and `sandlock status`"
        )

    async def poll(self):
        with contextlib.suppress(OSError):
            # runuser stops when its child does, and would then never see it end.
            if self.proc and "\nState:\tZ" in self.read_proc("status"):
                self.proc.send_signal(signal.SIGCONT)
        status = await super().poll()
        # The hub has restarted, and left the server running.
        if status is None and self.inner_ports and not self.bridge:
            try:
                self.open_bridge(self.server.port, *self.inner_ports)
            except OSError as error:
                self.log.warning("%s's server cannot be reached: %s", self.user.name, error)
        return status

    async def _signal(self, number):
        # Until there is a server, a pid of 0 would mean the hub's own process group.
        if self.pid:
            return await super()._signal(number)
        self.proc.send_signal(number)
        return True
