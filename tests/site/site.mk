# The tests on a whole site. Included by the Makefile; docs/internals/testing.md describes them.

.PHONY: site-packages test-site site-native site-machine

# These are only ever unpacked on the throwaway host.
SITE_UNPACKED := postgresql mariadb-server-core mariadb-client-core cups-daemon cups-client

site-packages: test-packages
	@tests/rig/fetch-packages $(BUILD)/packages $(shell sed 's/\#.*//' tests/site/packages.list) \
		$(SITE_UNPACKED)

# SAMPLE=1 runs only what CI does. Otherwise the whole term takes the place of the short one.
SITE_CHOICE = $(if $(SAMPLE),and sample)
SITE_SPARED = $(if $(SAMPLE),,--deselect='site/test_term.py::test_a_term[short]')

test-site: test-packages
	@$(MAKE) $(SUBMAKE) all test-programs
	@MAKEFLAGS= $(MAKE) --no-print-directory -j --keep-going --output-sync=target \
		BUILD=$(BUILD) SAMPLE=$(SAMPLE) site-native site-machine

# Emulation costs twenty times as much, so the machine gets only what needs NFS, autofs or systemd.
site-native: site-packages
	@$(PYTEST) ../site -m 'not machine $(SITE_CHOICE)'

site-machine:
	@BUILD=$(BUILD) tests/vm/enter --packages tests/site/packages.list \
		tests/vm/pytest site -m 'machine $(SITE_CHOICE)' $(SITE_SPARED)
