# The tests in a virtual machine. Included by the Makefile; docs/internals/testing.md describes them.

VM_ENTER     = BUILD=$(BUILD) tests/vm/enter --install package
VM_OWN       = $(notdir $(wildcard tests/vm/test_*.py))
VM_BEHAVIOUR = $(patsubst %,test_%.py,processes memory cpu rescue restrict reclaim \
	timed_rules overrides account_state managers crashes) integration/test_exam.py::test_an_exam test_grading.py::test_verdicts \
	test_history.py::test_refused_logins_are_recorded_even_under_a_broken_policy \
	test_learn.py::test_peaks_have_headroom_and_still_bind

# Repetitions and bulk work, which take minutes under emulation. `make test-vm` has them.
VM_SLOW := $(addprefix --deselect=integration/test_processes.py::test_, \
	a_login_that_meets_a_departing_supervisor_gets_in a_class_logs_in_at_once \
	ten_thousand_short_processes_in_a_row pipelines_never_fail_to_fork parallel_make_works \
	$(patsubst %,'the_cap_is_exact_under_parallel_forks[%]',1 2 3 4)) \
	--deselect=integration/test_cpu.py::test_the_throttle_cuts_no_transfer_short \
	--deselect=integration/test_memory.py::test_pages_shared_after_fork_count_once

# These run all at once: a machine often waits, and a busy host changes no timing inside it.
# CI sets SAMPLE, which leaves out every other test of VM_BEHAVIOUR.
VM_RUNS := $(addprefix vm-,debian-13 own seal verdicts overload behaviour-1 $(if $(SAMPLE),,behaviour-2))

.PHONY: test-systemd test-vm bench-vm $(VM_RUNS)
test-systemd:
	@MAKEFLAGS= $(MAKE) --no-print-directory -j --keep-going --output-sync=target \
		BUILD=$(BUILD) $(VM_RUNS)

vm-behaviour-1 vm-behaviour-2: vm-behaviour-%:
	@$(VM_ENTER) tests/vm/pytest --shard=$*/2 $(VM_BEHAVIOUR) $(VM_SLOW)

vm-debian-13:
	@$(VM_ENTER) --debian 13 tests/vm/pytest test_hosts.py test_systemd.py test_newer_hosts.py

# On the oldest kernel that is supported, whose Landlock governs least.
vm-seal:
	@$(VM_ENTER) --kernel 6.1 tests/vm/pytest test_seal.py

# There too, as only a PID namespace keeps runs from signalling each other.
vm-verdicts:
	@$(VM_ENTER) --kernel 6.1 tests/vm/pytest test_apart.py test_nested_budget.py \
		test_same_verdict.py -k '(not same_verdict or cgroup) and not (keep_stopping or bounded)'

# A guest that is never idle is slow to emulate, so `make test-vm` has the other loads.
vm-overload:
	@$(VM_ENTER) tests/vm/pytest test_overload.py -k \
		'(list_answers and (forks or execs or requests or spinners)) or (root_ends and forks)'

vm-own:
	@$(VM_ENTER) tests/vm/pytest $(filter-out test_systemd.py test_apparmor.py test_selinux.py,$(VM_OWN))

.PHONY: test-containers-vm
test-containers-vm:
	@BUILD=$(BUILD) tests/vm/enter --packages tests/vm/containers.list tests/vm/pytest \
		$(or $(TESTS),test_containers.py test_containers_budget.py test_seal.py)

# With cgroups and without.
.PHONY: test-selinux
test-selinux:
	@status=0; for mode in '' --no-cgroup; do \
		env $(VM_ENTER) --selinux $$mode tests/vm/pytest $(or $(TESTS),test_selinux.py) || status=1; \
	done; exit $$status

# Pairs of DEBIAN:KERNEL. CGROUP=off boots without cgroup controllers.
GUESTS ?= 12:6.1 12:6.12 13:6.12
CGROUP ?= auto
CPUS   ?= 1

test-vm:
	@tests/vm/pack-runtimes $(BUILD)/runtimes
	@status=0; for guest in $(GUESTS); do \
		echo "Debian $${guest%:*}, Linux $${guest#*:}, cgroup $(CGROUP)"; \
		enter="env $(VM_ENTER) --debian $${guest%:*} --kernel $${guest#*:} \
			$(if $(filter off,$(CGROUP)),--no-cgroup) --cpus $(CPUS) --timeout 14400 \
			--carry $(BUILD)/runtimes"; \
		$$enter tests/vm/pytest $(or $(TESTS),$(VM_OWN) test_hosts.py test_seal.py test_tree.py \
			test_tunnels.py test_full_limits.py test_old_walls.py \
			test_overload.py $(VM_BEHAVIOUR)) || status=1; \
	done; \
	$(if $(TESTS),,env $(VM_ENTER) --cpus 2 tests/vm/pytest test_overload.py || status=1; \
		$(MAKE) --no-print-directory test-selinux || status=1; \
		$(MAKE) --no-print-directory test-arm64 || status=1;) \
	exit $$status

ARM64_TESTS := $(patsubst %,test_%.py,results syscalls hosts files network seal processes \
	memory cpu same_verdict faults) test_root.py::test_the_hosts_loader_need_not_be_beside_its_libc \
	test_streams.py::test_a_signal_fails_no_open_of_a_reported_run_unless_it_waits

# With cgroups and without. SHARD=1/4 runs a quarter. The guest lacks what -k leaves out.
.PHONY: test-arm64 test-unit-arm64
test-arm64: $(if $(TESTS),,test-unit-arm64)
	@status=0; for mode in '' --no-cgroup; do \
		env $(VM_ENTER) --arch arm64 $$mode --timeout 14400 tests/vm/pytest \
			$(SHARD:%=--shard=%) -k 'not valgrind and not [man] and not runtimes' \
			$(or $(TESTS),$(ARM64_TESTS) $(VM_SLOW)) || status=1; \
	done; exit $$status

ARM64_UNITS = $(BUILD)/arm64/units
test-unit-arm64:
	@rm -rf $(ARM64_UNITS)
	@packaging/make-arm64 $(BUILD) $(SUBMAKE) DESTDIR=$(ARM64_UNITS) install-unit-tests
	@cp $(BUILD)/arm64-sysroot/usr/lib/*/libcmocka.so.0 $(ARM64_UNITS)
	@BUILD=$(BUILD) tests/vm/enter --arch arm64 --carry $(ARM64_UNITS) \
		env LD_LIBRARY_PATH=job/carried sh -c \
		'status=0; for test in job/carried/test_*; do $$test || status=1; done; exit $$status'

bench-vm:
	@BUILD=$(BUILD) tests/vm/enter env PYTHONPATH=tests/integration:tests/bench \
		python3 -B -u tests/vm/bench.py $(if $(ROUNDS),--rounds $(ROUNDS)) $(ONLY)
