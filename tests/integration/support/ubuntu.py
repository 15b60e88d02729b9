"""Ubuntu 24.04's restriction of user namespaces, imitated."""

from pathlib import Path

from .commands import run

SYSCTL = "kernel.apparmor_restrict_unprivileged_userns"
# Where every sandbox and every packaged profile can map it.
LIBRARY = Path("/usr/lib/restricted-userns.so")


def restrict_user_namespaces(files, sysctl=True):
    """Without the sysctl, it is as if some other security module took the capabilities away."""
    if not LIBRARY.exists():
        source = Path(__file__).with_name("restricted_userns.c")
        run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", LIBRARY, source]).ok()
    if sysctl:
        files.write("/etc/restricted-userns", "1\n")
    files.write("/etc/ld.so.preload", f"{LIBRARY}\n")
    run("unshare --user true", user="staff1").ok()
    run("unshare --map-root-user true", user="staff1").fails("unshare: ")
