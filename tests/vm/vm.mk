# The tests in a virtual machine. Included by the Makefile; docs/kernels.md describes them.

KERNELS ?= 6.1 6.12
# CGROUP=off boots without cgroup controllers.
CGROUP  ?= auto
VM_ENTER = BUILD=$(BUILD) tests/vm/enter $(if $(filter off,$(CGROUP)),--no-cgroup)
VM_TESTS = $(or $(TESTS),$(wildcard tests/vm/test_*.py))

.PHONY: test-vm
test-vm:
	@status=0; for kernel in $(KERNELS); do \
		echo "Linux $$kernel, cgroup $(CGROUP)"; \
		$(VM_ENTER) --kernel $$kernel tests/vm/pytest $(VM_TESTS) || status=1; \
	done; exit $$status
