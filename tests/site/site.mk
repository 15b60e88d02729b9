# The tests on a whole site. Included by the Makefile; docs/testing.md describes them.

.PHONY: site-packages test-site

# These are only ever unpacked on the throwaway host.
SITE_UNPACKED := postgresql mariadb-server-core mariadb-client-core cups-daemon cups-client

site-packages: test-packages
	@tests/rig/fetch-packages $(BUILD)/packages $(shell sed 's/\#.*//' tests/site/packages.list) \
		$(SITE_UNPACKED)

test-site: site-packages
	@$(PYTEST) ../site
