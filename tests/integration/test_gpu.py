"""gpu_devices, with stand-in device nodes."""

import pytest
from support import run, sandlock
from support.walls import as_student, expect, gpus_seen, stand_in_gpus, way_in

CONTROL = {"nvidiactl", "nvidia-uvm"}
VARIABLES = 'echo "${CUDA_VISIBLE_DEVICES-unset}/${ROCR_VISIBLE_DEVICES-unset}"'
LISTS = {
    "no-list": {},
    "home": {"fs_writable": ["~"]},
    "read-only-root": {"fs_readable": ["/"]},
    "all-of-dev": {"fs_writable": ["/dev", "/dev/dri", "/dev/nvidia1"]},
}


@pytest.fixture(autouse=True)
def nodes():
    with stand_in_gpus() as names:
        yield set(names)


def of_gpus(*numbers):
    return {name for n in numbers for name in (f"nvidia{n}", f"dri/card{n}", f"dri/renderD{128+n}")}


@pytest.mark.parametrize("files_allowed", LISTS.values(), ids=LISTS)
@pytest.mark.parametrize("way", ["ssh", "container", "run"])
def test_only_the_chosen_devices_open(policy, sshd, way, files_allowed):
    shell = way_in(way, policy, sshd)(gpu_devices=[0, 2], **files_allowed)
    assert gpus_seen(shell) == CONTROL | of_gpus(0, 2)
    assert shell(VARIABLES).ok() == "0,1/0,1"


def test_all_none_and_the_default(policy, nodes):
    for settings, seen, variables in [
        ({}, nodes, "unset/unset"),
        ({"fs_writable": ["~"]}, set(), "unset/unset"),
        ({"fs_readable": ["/"]}, set(), "unset/unset"),
        ({"gpu_devices": "none"}, set(), "/"),
        ({"gpu_devices": "all", "fs_writable": ["~"]}, nodes, "0,1,2,3/0,1,2,3"),
    ]:
        policy.confine(**settings)
        assert (gpus_seen(as_student), as_student(VARIABLES).ok()) == (seen, variables), settings


def test_the_environment_changes_nothing():
    def shell(line):
        argv = [
            "run",
            "--gpu",
            "3",
            "--",
            "env",
            "CUDA_VISIBLE_DEVICES=0,1,2,3",
            "bash",
            "-c",
            line,
        ]
        return sandlock(*argv, user="student1", env={"CUDA_VISIBLE_DEVICES": "1"})

    assert gpus_seen(shell) == CONTROL | of_gpus(3)
    inherited = {"CUDA_VISIBLE_DEVICES": "1"}
    assert sandlock("run", "--gpu", "3", "sh", "-c", VARIABLES, env=inherited).ok() == "0/0"


def test_other_files_are_as_they_were_and_a_chosen_device_takes_ioctls(policy):
    policy.confine(gpu_devices=[1])
    outcomes = {
        "open('a', 'w'); os.rename('a', '/home/student1/b'); open('/tmp/a', 'w')": "ok",
        "os.listdir('/'); os.listdir('/dev'); os.openpty()": "ok",
        # ENOTTY is the stand-in's own answer. Landlock's would be EACCES.
        "import fcntl; fcntl.ioctl(os.open('/dev/nvidia1', os.O_RDWR), 0x4600)": "ENOTTY",
    }
    expect(as_student, outcomes)


def test_a_gpu_that_the_host_lacks_is_a_warning(policy, syslog):
    policy.confine(gpu_devices=[1, 7])
    assert as_student(VARIABLES).ok() == "0/0"
    syslog.wait("no GPU 7")


def test_dri_nodes_are_matched_by_the_cards_address():
    """The server's console is card0, so GPU 0 is card1."""
    card = "0000:3b:00.0"
    driver = (
        "mount -t tmpfs x /proc/driver && mount -t tmpfs x /sys/bus && "
        f"mkdir -p /proc/driver/nvidia/gpus/{card} && "
        f"mkdir -p /sys/bus/pci/devices/{card}/drm/{{card1,renderD130}} && "
        f"printf 'Model: x\\nDevice Minor: \\t 0\\n' > /proc/driver/nvidia/gpus/{card}/information"
    )
    line = f'{driver} && sandlock run --gpu 0 -- bash -c "$0"'
    seen = gpus_seen(lambda probe: run(["unshare", "-m", "bash", "-c", line, probe]))
    assert seen == CONTROL | {"nvidia0", "dri/card1", "dri/renderD130"}


def test_cards_and_render_nodes_are_paired_through_sysfs():
    """With no NVIDIA driver, and a console that has a card but no render node."""
    host = (
        "mount -t tmpfs x /sys/class && "
        "mkdir -p /sys/class/drm/renderD129/device/drm/{card2,renderD129,controlD66}"
    )
    line = f'{host} && sandlock run --gpu 1 -- bash -c "$0"'
    seen = gpus_seen(lambda probe: run(["unshare", "-m", "bash", "-c", line, probe]))
    assert {name for name in seen if "dri" in name} == {"dri/card2", "dri/renderD129"}


@pytest.mark.parametrize("walls", [{}, {"fs_writable": ["~"], "fs_base": "full"}], ids=str)
def test_a_closed_render_node_is_absent(policy, walls):
    """ROCm passes over a node on ENOENT, and gives up on every GPU at an EACCES."""
    policy.confine(gpu_devices=[1], **walls)
    outcomes = {"open('/dev/dri/renderD128')": "ENOENT", "open('/dev/dri/renderD129', 'w')": "ok"}
    expect(as_student, outcomes)


def test_a_kernel_without_landlock_is_refused_by_name():
    result = run("nolandlock sandlock run --gpu 0 -- true")
    assert result.status == 125 and "cannot enforce gpu_devices" in result.err
