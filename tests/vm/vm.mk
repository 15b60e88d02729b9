# The tests in a virtual machine. Included by the Makefile; docs/kernels.md describes them.

KERNELS ?= 6.1 6.12
# CGROUP=off boots without cgroup controllers.
CGROUP  ?= auto
VM_ENTER = BUILD=$(BUILD) tests/vm/enter --install package --cpus 2 $(if $(filter off,$(CGROUP)),--no-cgroup)

# Emulation is slow. Of the integration tests, these stand for each way in and each limit.
VM_SAMPLE := \
	'test_hosts.py::test_a_matched_account_is_confined[su-l]' \
	'test_hosts.py::test_a_matched_account_is_confined[sudo]' \
	'test_hosts.py::test_a_matched_account_is_confined[cron]' \
	test_processes.py::test_the_cap_is_shared_by_a_users_logins_and_not_between_users \
	test_processes.py::test_threads_are_free \
	test_processes.py::test_a_detached_job_outlives_the_login_and_stays_confined \
	test_memory.py::test_python_raises_memory_error_and_goes_on \
	test_memory.py::test_the_largest_process_dies_alone_and_the_user_is_told \
	'test_cpu.py::test_job_control_does_not_see_the_throttle[ssh]' \
	test_rescue.py::test_at_the_process_cap_a_new_login_can_look_and_kill \
	test_narrow.py::test_reload_raises_and_lowers_for_a_login_that_is_open \
	test_reclaim.py::test_stop_others_frees_an_account_at_its_process_cap
VM_TESTS = $(or $(TESTS),$(wildcard tests/vm/test_*.py) $(VM_SAMPLE))

.PHONY: test-vm
test-vm:
	@status=0; for kernel in $(KERNELS); do \
		echo "Linux $$kernel, cgroup $(CGROUP)"; \
		$(VM_ENTER) --kernel $$kernel tests/vm/pytest $(VM_TESTS) || status=1; \
	done; exit $$status
