# Enterprise Linux 9 and other kernels. Included by the Makefile; docs/reference/systems.md has the results.

.PHONY: test-el9 test-kernels

# Real logins, runs and tools on that build.
EL9_TESTS := test_hosts.py test_run.py test_examples.py test_other_kernels.py test_syscalls.py \
	test_workspace_transfer.py::test_the_manifest_has_hashes_deletions_and_those_who_never_came

test-el9: test-packages
	@tests/el9/build $(BUILD) $(SUBMAKE)
	@$(ENTER) tests/el9/run $(or $(TESTS),$(EL9_TESTS))

test-kernels: test-packages
	@$(ENTER) env --chdir=tests/integration EVERY_KERNEL=yes $(PYTHON) -B -m pytest \
		test_other_kernels.py
