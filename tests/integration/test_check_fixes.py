"""Each fix that `check` prints is carried out, and does what it says."""

import os
import platform
import re
import signal
from pathlib import Path

import pytest
from support import login, processes, run, sandlock, sandlock_json, ssh, start, su, wait_until
from support.documents import TOP, literals
from support.findings import advice, findings, following, levels, matching
from support.hosts import HOSTS, MARK, PROBE, confined
from support.kernels import imitating
from support.sandboxes import alive, hold

LINE = "session required pam_sandlock.so"
STUDENTS = {"groups": ["students"]}
LIMITS = "/etc/security/limits.d/old.conf"
STRING = r'"(?:\\.|[^"\\])*"'


def last_arguments(source):
    """The tokens of each fix: in what finding_fix() expands to, and in the kernel's features."""
    for call in re.finditer(r"\)->fix,|\[FEATURE_\w+\] = \{", source):
        depth, arguments = 0, [[]]
        for match in re.compile(rf"{STRING}|'\\?.'|\w+|\S").finditer(source, call.end()):
            token = match[0]
            depth += (token in "({") - (token in ")}")
            if depth < 0:
                break
            if token == "," and depth == 0:
                arguments.append([])
            else:
                arguments[-1].append(token)
        yield from arguments[1:] if call[0].endswith("fix,") else arguments[-1:]


def fixes_in_the_source():
    defines = ["-D_GNU_SOURCE", '-DSANDLOCK_ACCOUNT="sandlock"', f"-I{TOP}/helper"]
    source = run(["cc", "-E", "-P", *defines, *TOP.glob("helper/cli/check/*.c")]).ok()
    for tokens in last_arguments(source):
        joined = "".join(token[1:-1] if token[0] == '"' else "\0" for token in tokens)
        for text in joined.replace('\\"', '"').split("\0"):
            if " " in text:
                yield tuple(part.replace("%%", "%") for part in re.split(r"%(?:s|z?u|l*d)", text))


def test_every_fix_has_a_test():
    tested = list(literals({"advice", "following"}, 1))
    fixes = set(fixes_in_the_source())
    assert ("create it, or correct the path",) in fixes and ("load the overlay module",) in fixes
    untested = [f for f in fixes if not any(all(part in text for part in f) for text in tested)]
    assert not untested, "no test follows:\n" + "\n".join(map("{}".join, untested))


@pytest.fixture(autouse=True)
def healthy(policy, pam):
    policy.confine(max_open_files=MARK)
    pam.arguments("exempt=@staff")


@pytest.fixture
def cover():
    """Lays a folder over a path, as on a host that differs there."""
    covered = []

    def lay(path, source):
        run(["mount", "--bind", source, path]).ok()
        covered.append(path)

    yield lay
    for path in reversed(covered):
        run(["umount", "--lazy", path]).ok()


def is_confined(user="student1", *options):
    return confined(ssh(user, PROBE, *options).ok())


def is_refused(user="student1", *options):
    return "login refused" in ssh(user, "true", *options).text


def memory(user="student1"):
    return sandlock_json("explain", user)["settings"]["max_memory"]["value"] >> 20


def put(policy, text, *rules):
    """Writes the rules, with text that a fix gave at the end of the last."""
    policy.rules(*rules)
    head, _, tail = policy.path.read_text().rpartition("}")
    policy.write(f"{head}{text} }}{tail}")


def edit(*sed_arguments):
    sandlock("edit", env={"EDITOR": " ".join(["sed -i", *sed_arguments])}).ok()


def quoted(pattern):
    """The commands in the fix of that finding."""
    return matching(pattern)[0]["fix"].split("`")[1::2]


def without(capability):
    return ["setpriv", f"--bounding-set=-{capability}"]


# The policy


def test_a_broken_or_empty_policy(policy):
    policy.confine(max_open_fils=MARK)
    assert is_refused()
    with following(
        "refuses everyone", "correct what is listed above; `sandlock edit` checks before it saves"
    ):
        sandlock("edit", env={"EDITOR": "sed -i s/fils/filez/"}).fails("unknown setting", status=1)
        edit("s/fils/files/")
    good = policy.path.read_text()
    policy.write("# Nobody yet.\n")
    with following("there are no rules", "add one with `sandlock edit`"):
        Path("/srv/typed").write_text(good)
        edit("'r /srv/typed'")
    assert is_confined()


def test_a_drop_in_taken_for_the_main_file(policy, files):
    policy.write("profiles = { p = {}; };")
    draft = files.write("/tmp/draft", 'rules = ({ users = ["staff1"]; profile = "p"; });')
    advice("main file", "if it is a drop-in, name its place with --as", "--candidate", draft)
    sandlock("check", "--candidate", draft, "--as", "/etc/sandlock.d/new.conf").ok()


def test_wrong_names(policy):
    policy.rules({"users": ["students"], "max_open_files": MARK})
    with following("unknown account", "it is a group: name it in groups"):
        edit("s/users/groups/")
    assert is_confined()
    policy.rules({"users": ["studnet1"], "max_open_files": MARK})
    with following("unknown account", "correct the name, or take it out"):
        edit("s/studnet/student/")
    assert is_confined()


def test_a_name_that_the_host_spells_otherwise(policy, files):
    # A directory that ignores case, as Active Directory does.
    source = """#include <dlfcn.h>
    #include <strings.h>
    void *getpwnam(const char *name) {
        void *(*real)(const char *) = dlsym(RTLD_NEXT, "getpwnam");
        return real(strcasecmp(name, "student1") ? name : "student1");
    }"""
    run("cc -D_GNU_SOURCE -shared -fPIC -xc - -o /srv/fold.so", input=source).ok()
    policy.rules({"users": ["Student1"], "max_open_files": MARK})
    assert not is_confined()
    folding = {"LD_PRELOAD": "/srv/fold.so"}
    with following("calls it", "write the name as the host does", env=folding):
        edit("s/Student/student/")
    assert is_confined()


def test_a_group_that_does_not_resolve(policy):
    policy.rules({**STUDENTS, "max_open_files": MARK}, {"groups": ["later"]})
    assert is_refused()
    with following(
        "does not resolve, so",
        "correct the name or the directory service, or give the rule missing_ok = true",
    ):
        edit("""'s/"later" ];/& missing_ok = true;/'""")
    assert is_confined()


def test_exemptions(policy):
    rules = {"users": ["student1"], "exempt": True}, {**STUDENTS, "max_open_files": MARK}
    policy.rules(*rules)
    with following(
        "masks", "if that is not meant, narrow the exemption, or give the rule final = true"
    ):
        put(policy, "final = true;", *rules)
    assert is_confined()
    policy.rules({"users": ["*"], "max_open_files": MARK})
    run("usermod -aG sudo student1").ok()
    with following("administrators", 'add the rule { groups = [ "{}" ]; exempt = true; }'):
        rule = matching("administrators")[0]["fix"].removeprefix("add the rule")
        policy.write(policy.path.read_text().replace("\n);", f",{rule});"))
    assert not is_confined() and is_confined("student2")


def test_the_order_of_rules(policy, files):
    run("groupadd -U student1 cs101").ok()
    policy.rules()
    rule = 'rules = ({{ groups = ["{}"]; max_memory = "{}"; }});'.format
    files.write("/etc/sandlock.d/students.conf", rule("students", "1G"))
    course = files.write("/etc/sandlock.d/cs101.conf", rule("cs101", "4G"))
    assert memory() == 1024
    with following(
        "cs101.conf:1: .* max_memory takes effect for nobody",
        "move this rule after that one; drop-ins are read in the order of their names",
    ):
        course.rename(course.with_name("with-cs101.conf"))
    assert (memory(), memory("student2")) == (4096, 1024)


def test_final_rules(policy):
    usual = {**STUDENTS, "max_memory": "1536M", "max_cpu": 50}
    final = {**STUDENTS, "final": True}
    policy.rules(usual, final)
    with following("lifts", "repeat in this rule: {}") as (settings,):
        put(policy, settings, usual, final)
    assert memory() == 1536
    rules = {**usual, **final}, {"users": ["student1"], "max_memory": "4G"}
    policy.rules(*rules)
    with following("sets it aside", "give this rule final = true too, or take it out"):
        put(policy, "final = true;", *rules)
    assert memory() == 4096


def test_limits_that_are_too_low(policy):
    low = dict(max_memory="1M", max_processes=1, max_tasks=2, max_open_files=3, max_cpu=1)
    low.update(max_address_space="1M", max_file_size=1, max_cpu_time=1, private_tmp="4K")
    low.update(timeout=1, idle_timeout=1, max_lifetime=1)
    policy.confine(**low)
    with following("too low (to log in|for ordinary)", "raise it to {} or more"):
        raised = {
            re.search(r"(\w+) = ", finding["message"])[1]: finding["fix"].split()[3]
            for finding in matching("too low (to log in|for ordinary)")
        }
        assert raised.keys() == low.keys()
        policy.confine(**raised)
    assert ssh("student1", "echo a | tr a b > /tmp/b; cat /tmp/b").ok() == "b"


def test_a_deadline_that_has_passed(policy):
    policy.confine(not_after="2001-01-01 00:00")
    assert is_refused()
    with following("has passed", "move it, or take it out when the accounts should work again"):
        edit("s/2001/2090/")
    ssh("student1", "true").ok()


def test_a_rule_that_has_expired(policy):
    policy.rules({**STUDENTS, "until": "2001-01-01 00:00"}, {**STUDENTS, "max_open_files": MARK})
    with following("expired", "delete it"):
        edit("2d")
    assert is_confined()


def test_managers(policy, files):
    def manages():
        hold("student1")
        return sandlock("status", "student1", user="staff1").status == 0

    policy.confine(managers=["staf1"])
    assert not manages()
    with following("managers: ", "correct the name; meanwhile it gives nobody any rights"):
        edit("s/staf1/staff1/")
    assert manages()
    crowd = [f"many{number}" for number in range(300)]
    lines = [f"{name}:x:{70000 + i}:100::/:/bin/false\n" for i, name in enumerate(crowd)]
    files.append("/etc/passwd", "".join(lines))
    files.append("/etc/group", f"crowd:x:70000:{','.join(crowd)}\n")
    policy.confine(managers=["@crowd"])
    with following("only the first", "name a smaller group"):
        edit("s/crowd/staff/")
    assert manages()


def test_paths(policy):
    policy.confine(workdir="/srv/exam", fs_readable=["/srv/notes"])
    with following("workdir: .* not exist", "create the folder, or correct the path"):
        os.mkdir("/srv/exam", 0o700)
    run("install -m 600 /etc/hosts /srv/exam/solution").ok()
    assert is_refused()
    with following(
        "workdir: .* is closed",
        "let the account read it and search the folders above it, as `chmod a+rx` does; files "
        "that only root can read stay closed",
    ):
        run("chmod a+rx /srv/exam").ok()
    with following("notes does not exist", "create it, or correct the path"):
        os.mkdir("/srv/notes")
    ssh("student1", "ls /srv/notes && touch /srv/exam/a && ! cat /srv/exam/solution").ok()


def test_allow_lists(policy):
    policy.confine(fs_writable=["/tmp"], fs_base=False)
    ssh("student1", "true").fails("Permission denied")
    with following(
        "nothing allows", "set fs_base = true, or list the system's folders in fs_readable"
    ):
        edit("s/false/true/")
    assert "No such file" in ssh("student1", "cat ~/.profile").err
    with following("leaves out the home", 'unless that is meant, add "~" to fs_writable'):
        policy.confine(fs_writable=["/tmp", "~"])
    ssh("student1", "cat ~/.profile && touch ~/a").ok()


def test_setuid_tools(policy, files):
    run("install -d -m 1730 -g crontab /var/spool/cron/crontabs").ok()
    install = "echo '@daily true' | crontab -"
    ssh("student1", install).fails("Permission denied")
    with following("disables crontab", 'add "{}" to account_tools') as tools:
        policy.confine(account_tools=tools)
    ssh("student1", install).ok()
    files.write("/etc/sudoers.d/test", "student1 ALL=(ALL) NOPASSWD: /usr/bin/id\n", 0o440)
    ssh("student1", "sudo id -u").fails("no new privileges")
    with following(
        "disables these.*sudo",
        "for accounts that need them, set no_new_privs and drop_capabilities to false, and give "
        "them no allow-list",
    ):
        policy.confine(no_new_privs=False, drop_capabilities=False)
    assert ssh("student1", "sudo id -u").ok() == "0"


def test_ping():
    # The setting belongs to the throwaway host's own network namespace.
    setting = Path("/proc/sys/net/ipv4/ping_group_range")
    before = setting.read_text()
    setting.write_text("1 0")
    try:
        ssh("student1", "ping -c1 127.0.0.1").fails("Operation not permitted")
        with following(
            "disables ping",
            "run `sysctl -w net.ipv4.ping_group_range='0 2147483647'`, and put that setting in "
            "/etc/sysctl.d",
        ):
            run(quoted("disables ping")[0]).ok()
        ssh("student1", "ping -c1 127.0.0.1").ok()
    finally:
        setting.write_text(before)


def test_cron_as_a_way_out(policy, pam, files):
    policy.confine(account_tools=["crontab"], max_open_files=MARK)
    pam.replace()
    pam.append("sshd", LINE)
    with following(
        "way out",
        "end /etc/pam.d/{} with the same `session required pam_sandlock.so` line as the other "
        'stacks, or take "crontab" out of account_tools',
    ) as (service,):
        pam.append(service, LINE)
    assert confined(HOSTS["cron"](files, "student1", PROBE).ok())


def start_mosh():
    return ssh("student1", "LANG=C.UTF-8 mosh-server new -i 127.0.0.1 2>&1", "-tt")


def logged_out():
    entries = sandlock_json("list")
    return not entries or entries[0]["logins"] == 0


def test_mosh(policy):
    policy.confine(on_logout="stop", stop_grace=0)
    start_mosh()
    wait_until(lambda: not processes("student1"), "mosh to be ended")
    with following("mosh", 'set on_logout = "keep", and let idle_timeout end what is left'):
        policy.confine(on_logout="keep", idle_timeout="12h")
    shell = login("student1")
    client = start(
        ["script", "-qc", "stty rows 24 cols 80; exec mosh student1@lab", "/dev/null"],
        env={"TERM": "xterm"},
    )
    wait_until(lambda: processes("root", "mosh-client"), "mosh to connect")
    shell.sendline("exit")
    wait_until(logged_out, "ssh to close")
    client.send_line("touch /tmp/typed")
    wait_until(Path("/tmp/typed").exists, "the command")

    policy.confine(max_logins=1)
    assert "MOSH CONNECT" in start_mosh().out
    with following(
        "mosh.*max_logins",
        'max_processes bounds them; to turn mosh off, add "/usr/bin/mosh-server" to fs_denied',
    ):
        policy.confine(max_logins=4, fs_denied=["/usr/bin/mosh-server"])
    assert "Permission denied" in start_mosh().out


def test_lines_left_in_limits_conf(policy, files, sshd):
    reserve = "python3 -c 'import mmap; mmap.mmap(-1, 2 << 30, prot=0)'"
    policy.confine(max_memory="1G")
    files.write(LIMITS, "@students hard as 1048576\n@students hard nproc 100\n")
    ssh("student1", reserve).fails("Cannot allocate memory")
    assert len(matching("still in force")) == 2
    with following("still in force", "take that line out, and let the policy set the limit"):
        files.write(LIMITS, "@students hard locks 100\n")
    container = sshd(wrapper=without("sys_resource"))
    assert is_refused("student1", container)
    with following(
        "lowers `locks`",
        "take that line out: the limit marks the sandbox, and Linux ignores it",
        under=without("sys_resource"),
    ):
        files.remove(LIMITS)
    ssh("student1", reserve, container).ok()


@pytest.mark.skipif(os.path.exists("/sys/fs/cgroup/cgroup.controllers"), reason="it has cgroups")
def test_sharing_without_cgroups(policy):
    # tests/vm/test_sharing.py takes the ways that need them.
    policy.confine(weight=10)
    assert is_refused()
    with following(
        "enforce weight.*refused",
        "boot with cgroup v2 and its controllers; or name the setting in best_effort",
    ):
        policy.confine(weight=10, best_effort=["weight"])
    assert not is_refused()
    policy.confine(max_memory="100%")
    with following("no pool", "lower the caps; or boot with cgroup v2, add {}"):
        policy.confine(max_memory="30%")
    policy.confine(max_cpu=50)
    advice("by ptrace", "boot with cgroup v2 and its memory, cpu and pids controllers")


def test_a_burst_without_a_share(policy):
    policy.confine(cpu_burst="1m")
    with following("cpu_burst", "set max_cpu, or remove cpu_burst"):
        policy.confine(cpu_burst="1m", max_cpu=50)
    assert sandlock_json("check", "--login=student1")["login"]["limits"]["cpu_burst"] == 60


def test_nice_between_accounts(policy, files, cover):
    files.write("/srv/kernel/sched_autogroup_enabled", "1\n")
    cover("/proc/sys/kernel", "/srv/kernel")
    policy.confine(nice=19)
    with following(
        "nice has no effect",
        "to make an account yield to others, give it a weight below 100, which needs cgroup v2",
    ):
        policy.confine(nice=19, weight=10, best_effort=["weight"])


# The network


def test_what_the_network_lacks(policy, sshd):
    policy.confine(net_deny=["127.0.0.9"])
    container = sshd(wrapper=without("net_admin"))
    assert is_refused("student1", container)
    advice(
        "cannot enforce net_deny",
        "supply what is missing; or name the setting in best_effort",
        under=without("net_admin"),
    )
    ssh("student1", "true").ok()
    policy.confine(net_deny=["127.0.0.9"], best_effort=["net_deny"])
    ssh("student1", "true", container).ok()


def test_dns_under_an_allow_list(policy, files):
    files.write("/etc/resolv.conf", "nameserver 127.0.0.9\n")
    files.append("/etc/hosts", "127.0.0.8 mirror.test\n")
    allowed = {"net_allow": ["mirror.test", "udp:127.0.0.9:53"]}
    ask = "echo > /dev/udp/127.0.0.9/53"
    policy.confine(**allowed)
    ssh("student1", ask).ok()
    with following(
        "leaves DNS open", 'add "*:53" to net_deny; the names in net_allow still resolve'
    ):
        policy.confine(**allowed, net_deny=["*:53"])
    ssh("student1", f"getent hosts mirror.test && ! {ask}").ok()


# The kernel. What cannot be installed here is first hidden from `check`, and then shown.


def refusing(call, error):
    return ["strace", "-fo/dev/null", f"-etrace={call}", f"-einject={call}:error={error}"]


def test_features_that_the_kernel_lacks(policy):
    policy.confine(fs_writable=["~"], private_tmp="8M", tcp_connect=[22])
    old = refusing("seccomp,pidfd_open,fsopen,landlock_create_ruleset", "ENOSYS")
    advice(
        "no seccomp notification",
        "use Linux 5.13 or later, outside any sandbox that listens itself",
        under=old,
    )
    advice("no seccomp killable", "use Linux 5.19 or later", under=old)
    advice("^no seccomp", "use cgroup v2, or Linux 7.4 or later", under=old)
    advice("no Landlock port", "use Linux 6.7 or later", under=old)
    advice("no overlayfs", "load the overlay module", under=old)
    advice(
        "enforce fs_writable",
        "use Linux 5.13 or later, with landlock in the lsm= boot option; or name the setting in "
        "best_effort",
        under=old,
    )
    advice("no mount namespaces", "give this container CAP_SYS_ADMIN", under=without("sys_admin"))
    advice(
        "no user namespaces",
        "raise the sysctl user.max_user_namespaces",
        under=["unshare", "-Ur", "sh", "-c", 'sysctl -qw user.max_user_namespaces=0; "$@"', "-"],
    )
    assert levels("^no (seccomp not|pidfd|overlayfs|Landlock file|mount|user) ") == set()
    ssh("student1", "true").ok()


def test_no_kernel_is_asked_for_that_is_running():
    running = tuple(map(int, platform.release().split(".")[:2]))
    asked = re.findall(r"(?:use|or) Linux (\d+)\.(\d+)", str(findings()))
    assert [version for version in asked if tuple(map(int, version)) <= running] == []
    with imitating("claims-more"):
        assert advice("truncation", "use Linux {} or later") == ("6.2",)


@pytest.mark.skipif(not os.path.exists("/dev/loop-control"), reason="no loop devices")
def test_loop_devices(policy):
    os.mkdir("/srv/exam")
    policy.confine(workdir="/srv/exam", max_disk="8M")
    os.rename("/dev/loop-control", "/dev/away")
    with following("no loop devices", "install e2fsprogs, and provide /dev/loop-control"):
        refused = is_refused()
        os.rename("/dev/away", "/dev/loop-control")
    assert refused and not is_refused()


def test_hidepid(policy):
    policy.confine(fs_writable=["~"])
    job = ssh("student1", "sleep 300 > /dev/null 2>&1 & echo $!").ok()
    run("mount -o remount,hidepid=2 /proc").ok()
    try:
        ssh("student1", f"cat /proc/{job}/comm").fails("No such file")
        with following(
            "hidepid",
            "run `mount -o remount,hidepid=0 /proc`, and take the option out of /etc/fstab; "
            "hide_processes hides them for chosen accounts",
        ):
            run(quoted("hidepid")[0]).ok()
        ssh("student1", f"ps {job}").ok()
    finally:
        run("mount -o remount,hidepid=0 /proc").ok()


def test_yama(files, cover):
    # The real setting is the whole machine's, so a folder stands in for it.
    scope = files.write("/srv/kernel/yama/ptrace_scope", "2\n")
    cover("/proc/sys/kernel", "/srv/kernel")
    with following(
        "ptrace_scope is 2",
        "run `sysctl -w kernel.yama.ptrace_scope=1`, and put that setting in /etc/sysctl.d",
    ):
        run(quoted("ptrace_scope")[0]).ok()
    scope.write_text("3\n")
    with following(
        "ptrace_scope is 3", "put `kernel.yama.ptrace_scope = 1` in /etc/sysctl.d, and reboot"
    ):
        line = quoted("ptrace_scope")[0]
        run(["sysctl", "-p", files.write("/etc/sysctl.d/yama.conf", f"{line}\n")]).ok()


# The installation


def test_what_is_not_installed(files, pam):
    module = Path(run("pkg-config --variable=libdir pam").ok(), "security/pam_sandlock.so")
    files.remove(module)
    files.remove("/usr/local/libexec/sandlock/sandlock-helper")
    advice(
        "every login fails",
        "install sandlock again (`make install`, or the package), or take the line out",
    )
    pam.replace()
    ssh("root", "true").ok()
    advice("the helper", "install sandlock again (`make install`, or the package)")
    with following("not installed|helper", "run `make install` before you add it to a PAM stack"):
        run(["make", "-s", f"BUILD={os.environ['BUILD']}", "install"], cwd="/src").ok()
    pam.append("sshd", LINE)
    assert is_confined()


def test_a_missing_account():
    run("userdel sandlock").ok()
    try:
        assert is_refused()
        with following(
            "account sandlock", "create it with `useradd --system --user-group sandlock`"
        ):
            run(quoted("account sandlock")[0]).ok()
        assert is_confined()
        wait_until(lambda: not processes("sandlock"), "the supervisor to end")
    finally:
        run("id sandlock || useradd --system sandlock").ok()


# PAM and sshd


def test_a_stack_without_the_module(pam):
    pam.replace()
    assert not is_confined()
    advice(
        "not confined",
        "add `{}` to /etc/pam.d/{}",
        "--login=student1",
    )
    with following(
        "sshd lacks the module",
        "add `{}` at the end of it, or of a file that it includes",
    ) as (line,):
        pam.append("sshd", line)
    assert is_confined() and levels("confined", "--login=student1") == {"ok"}


def test_a_stack_of_the_vendor(pam, files):
    pam.replace()
    stack = Path("/etc/pam.d/su").read_text()
    files.remove("/etc/pam.d/su")
    files.write("/usr/lib/pam.d/su", stack)
    with following(
        "/su lacks the module",
        "add `{}` at the end of a copy in /etc/pam.d, or of a file that it includes",
    ) as (line,):
        files.write("/etc/pam.d/su", f"{stack}{line}\n")
    assert confined(su("student1", PROBE).ok())


def test_stacks_that_cannot_be_read():
    vendor = [path for path in [Path("/usr/lib/pam.d")] if path.exists()]
    run(["chmod", "700", "/etc/pam.d", *vendor]).ok()
    try:
        advice("no PAM stack", "run this as root, on a host that uses PAM", user="staff1")
        assert levels("no PAM stack") == set()
    finally:
        run(["chmod", "755", "/etc/pam.d", *vendor]).ok()


@pytest.fixture
def stack(pam, files):
    """Sets the lines at the end of sshd's stack; no other has the module."""
    pam.replace()
    base = Path("/etc/pam.d/sshd").read_text()
    return lambda *lines: files.write("/etc/pam.d/sshd", base + "\n".join([*lines, ""]))


def test_a_line_whose_refusal_does_not_count(policy, stack):
    policy.confine(deny_login="Closed")
    stack("session optional pam_sandlock.so")
    ssh("student1", "true").ok()
    with following("is optional", "make it `session required pam_sandlock.so`"):
        stack(LINE)
    assert is_refused()


def test_the_order_of_a_stack(stack, policy, add_user):
    sufficient, homes = "session sufficient pam_permit.so", "session optional pam_mkhomedir.so"
    stack(sufficient, LINE)
    assert not is_confined()
    advice(
        "skipped", "run `sandlock check`, which names the line that is at fault", "--login=student1"
    )
    with following("harmful order", "move the line of pam_sandlock.so above it"):
        stack(LINE, sufficient)
    assert is_confined()
    stack(LINE, LINE)
    with following("same stack already", "take one of the two out"):
        stack(LINE)
    policy.confine(fs_writable=["~"])
    run("rm -r /home/student[12]").ok()
    stack(LINE, homes)
    ssh("student1", "touch ~/a").fails("'/home/student1/a': Permission denied")
    with following("wrong order", "move the line of pam_sandlock.so below it"):
        stack(homes, LINE)
    ssh("student2", "touch ~/a").ok()


def test_the_arguments_of_the_line(stack, policy, files):
    stack(f"{LINE} exmpt=a")
    assert is_refused()
    with following(
        "bad argument",
        "the arguments are conf=/PATH, exempt=NAME,@GROUP, minimum_uid=N, "
        "on_error=refuse|last_good and debug",
    ):
        stack(f"{LINE} conf={policy.path} exempt=staff1,@staff minimum_uid=9 on_error=refuse debug")
    assert is_confined()

    stack(f"{LINE} conf=/etc/other.conf")
    files.write("/etc/other.conf", "broken")
    (other,) = advice("not the policy checked", "run `sandlock check --conf {}` too")
    assert "other.conf:1" in sandlock("check", "--conf", other).out

    policy.write("broken")
    stack(f"{LINE} exempt=students")
    assert is_refused()
    with following("names the unknown", "correct the name; a group is written @NAME"):
        stack(f"{LINE} exempt=@students")
    assert not is_refused()
    stack(LINE)
    with following("no administrator", "add exempt=@{} to the line") as (group,):
        stack(f"{LINE} exempt=@{group}")
    run(["usermod", "-aG", group, "staff1"]).ok()
    assert is_refused() and not is_refused("staff1")


def test_sshd_without_pam(files, sshd):
    config = Path("/etc/ssh/sshd_config")
    files.write(config, config.read_text().replace("UsePAM yes", "UsePAM no"))
    assert not is_confined("student1", sshd())
    with following("UsePAM", "set `UsePAM yes`, and reload sshd"):
        files.write(config, config.read_text().replace("UsePAM no", "UsePAM yes"))
    assert is_confined("student1", sshd())


def test_sshd_with_another_service(files, pam):
    files.write("/etc/pam.d/bare", "session required pam_unix.so\n")
    files.append("/etc/ssh/sshd_config", "PAMServiceName bare\n")
    with following("PAMServiceName", "add `{}` to /etc/pam.d/{}") as (line, service):
        pam.append(service, line)
    assert sandlock_json("check", "--login=student1", "--service=bare")["login"]["confined"]


def test_shared_connections(policy):
    shared = "-oControlPath=/srv/shared"
    run(["ssh", "-fNM", shared, "-l", "student1", "lab"]).ok()
    ssh("student1", "true", shared).ok()
    policy.confine(network="none")
    reach = "echo > /dev/tcp/127.0.0.1/22"
    ssh("student1", reach, shared).ok()
    advice(
        "ControlMaster",
        "after a change of policy, run `sandlock reload`, then `sandlock stop --all --stale`",
    )
    reload, stop = quoted("ControlMaster")
    run(reload).ok()
    ssh("student1", "true", shared).fails("the policy has changed since this shared")
    assert "SSH-2.0" in ssh("student1", None, shared, "-W127.0.0.1:22", input="\n").out
    run(stop).ok()
    wait_until(lambda: not os.path.exists("/srv/shared"), "the connection to end")
    assert "refused" in ssh("student1", reach, shared).err


def test_dropbear(files):
    files.write("/usr/sbin/dropbear", "#!/bin/sh\necho up; read line\n", mode=0o755)
    server = start(["/usr/sbin/dropbear"])
    server.read_line()
    with following("dropbear is running", "stop it, and serve logins with OpenSSH"):
        server.finish()
    advice("dropbear is installed", "serve logins with OpenSSH, and keep dropbear stopped")
    assert sandlock("check").status == 0 and is_confined()


def test_processes_outside_a_sandbox():
    start(["sleep", "300"], user="student1")
    (stray,) = wait_until(lambda: processes("student1", name="sleep"))
    with following(
        "unconfined process",
        "end them, or let the user log in again; if more appear, they come through a service that "
        "lacks the module",
    ):
        named = re.search(r": (\d+) \(", matching("unconfined process")[0]["message"])
        os.kill(int(named[1]), signal.SIGTERM)
        wait_until(lambda: not alive(stray), "the process to end")


def test_containers_that_cannot_be_opened(policy):
    policy.confine(allow=["containers"], fs_noexec=True)
    with following(
        "logins are refused", "take containers out of allow, or name allow in best_effort"
    ):
        policy.confine(allow=["containers"], fs_noexec=True, best_effort=["allow"])
    ssh("student1", "true").ok()
    with following("they stay closed", "take containers out of allow"):
        policy.confine(fs_noexec=True)
