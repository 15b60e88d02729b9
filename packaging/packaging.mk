# The manual, the completions and the packages. Included by the Makefile; see docs/packages.md.

MANDIR  ?= $(DATADIR)/man
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR  ?= $(DATADIR)/zsh/site-functions

.PHONY: install-extras uninstall-extras deb

# Pairs of SOURCE:TARGET.
EXTRAS := $(foreach page,$(wildcard docs/man/*.[1-8]), \
		$(page):$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page)))

install-extras:
	for pair in $(EXTRAS); do install -D -m 644 $${pair%%:*} $(DESTDIR)$${pair#*:} || exit; done

uninstall-extras:
	for pair in $(EXTRAS); do rm -f $(DESTDIR)$${pair#*:} || exit; done

SOURCES = $(wildcard LICENSE Makefile README.md docs etc helper packaging pam)
DEB_TREE := $(BUILD)/deb/pam-sandlock

# dpkg wants debian/ at the top, so it works on a copy. The copy's objects are kept for next time.
deb:
	@tests/rig/install-packages tests/packages/build.list tests/packages/packaging.list
	@mkdir -p $(DEB_TREE)
	@rm -f $(BUILD)/deb/*pam-sandlock*_*
	@find $(DEB_TREE) -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
	@cp -a $(SOURCES) packaging/debian $(DEB_TREE)
	@cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD \
		DEB_BUILD_OPTIONS="terse $$DEB_BUILD_OPTIONS" \
		dpkg-buildpackage --build=binary --no-pre-clean --no-sign --check-builddeps \
		> ../log 2>&1 || { cat ../log; exit 1; }
	@ls $(BUILD)/deb/libpam-sandlock_*.deb
