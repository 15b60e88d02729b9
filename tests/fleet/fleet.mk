# The tests on several hosts. Included by the Makefile; docs/internals/testing.md describes them.

.PHONY: fleet-packages test-fleet fleet-hosts fleet-machine

# These are only ever unpacked on a throwaway host. libconfig is what one host lacks at first.
FLEET_MONITORS := prometheus prometheus-node-exporter
fleet-packages: test-packages
	@tests/rig/fetch-packages $(BUILD)/packages ansible-core $(FLEET_MONITORS) \
		$$(dpkg-query -Wf '$${Depends}' libconfig-dev | grep -o 'libconfig[0-9][0-9a-z]*')

# SAMPLE=1 runs only what CI does, and packs the present build in place of compiling the package.
test-fleet: fleet-hosts $(if $(SAMPLE),,fleet-machine)

fleet-hosts: fleet-packages $(if $(SAMPLE),,deb)
	@BUILD=$(BUILD) tests/fleet/enter env --chdir=tests/integration $(if $(SAMPLE),REPACK=1) \
		$(PYTHON) -B -m pytest $(PYTEST_ADDOPTS) ../fleet $(if $(SAMPLE),-m sample)

# A pool needs cgroups.
fleet-machine: fleet-packages
	@rm -rf $(BUILD)/monitors && mkdir $(BUILD)/monitors
	@for name in $(FLEET_MONITORS); do \
		dpkg-deb --fsys-tarfile $(BUILD)/packages/$$name/$${name}_*.deb | \
			tar -x -C $(BUILD)/monitors --strip-components=3 ./usr/bin/$$name || exit; done
	@BUILD=$(BUILD) tests/vm/enter --carry $(BUILD)/monitors tests/vm/pytest vm/full_pool_alert.py
