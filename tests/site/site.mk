# The tests on a whole site. Included by the Makefile; docs/testing.md describes them.

.PHONY: site-packages test-site

site-packages: test-packages
	@tests/rig/fetch-packages $(BUILD)/packages $(shell sed 's/\#.*//' tests/site/packages.list)

test-site: site-packages
	@$(PYTEST) ../site
