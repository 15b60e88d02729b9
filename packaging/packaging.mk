# The manual, the completions and the packages. Included by the Makefile; see docs/guides/installing.md.

MANDIR  ?= $(DATADIR)/man
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR  ?= $(DATADIR)/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system

.PHONY: uninstall-extras deb dsc test-deb rpm cross-arm64

MAN_PAGES := $(patsubst docs/%,$(BUILD)/%,$(wildcard docs/man/*.[1-8]))

all: $(MAN_PAGES)

$(MAN_PAGES): $(BUILD)/%: packaging/settings-to-mdoc.awk docs/reference/settings.md docs/%
	@mkdir -p $(@D)
	$(call say,MAN) awk -f $^ > $@.new && mv $@.new $@

# These files name the folders of the installation.
FILLED := $(addprefix $(BUILD)/,user-manager.conf account-hook apparmor-run sandlock.cil selinux-module)
FILL    = sed $(foreach name,BINDIR LIBEXECDIR DATADIR SYSCONFDIR,-e 's,@$(name)@,$($(name)),')

all: $(FILLED)

$(BUILD)/user-manager.conf: packaging/systemd/user-manager.conf FORCE
$(BUILD)/account-hook: packaging/shadow-maint/sandlock FORCE
$(BUILD)/apparmor-run: packaging/apparmor/sandlock-run FORCE
$(BUILD)/sandlock.cil: packaging/selinux/sandlock.cil FORCE
$(BUILD)/selinux-module: packaging/selinux/selinux-module FORCE
$(FILLED):
	@mkdir -p $(@D)
	@$(FILL) $< | cmp -s - $@ || $(FILL) $< > $@

# An AppArmor profile is not loaded until the administrator copies its folder to /etc/apparmor.d.
apparmor = 644:$(1):$(DATADIR)/sandlock/apparmor/$(2)/$(2) \
	644:packaging/apparmor/base:$(DATADIR)/sandlock/apparmor/$(2)/abstractions/base.d/sandlock

# Entries of MODE:SOURCE:TARGET.
EXTRAS := $(foreach page,$(MAN_PAGES), \
		644:$(page):$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page))) \
	$(patsubst %,755:$(BUILD)/account-hook:$(SYSCONFDIR)/shadow-maint/%-post.d/sandlock,useradd userdel) \
	$(call apparmor,$(BUILD)/apparmor-run,sandlock-run) \
	$(call apparmor,packaging/apparmor/sandlock-containers,sandlock-containers) \
	644:packaging/profile.d/sandlock.sh:$(SYSCONFDIR)/profile.d/sandlock.sh \
	644:$(BUILD)/user-manager.conf:$(UNITDIR)/user@.service.d/sandlock.conf \
	644:$(BUILD)/sandlock.cil:$(DATADIR)/selinux/packages/sandlock.cil \
	755:$(BUILD)/selinux-module:$(LIBEXECDIR)/selinux-module \
	644:packaging/completions/sandlock.bash:$(BASHDIR)/sandlock \
	644:packaging/completions/_sandlock:$(ZSHDIR)/_sandlock

uninstall-extras:
	$(if $(DESTDIR),,$(if $(wildcard $(LIBEXECDIR)/selinux-module),$(LIBEXECDIR)/selinux-module remove))
	@for entry in $(EXTRAS); do rm -f $(DESTDIR)$${entry#*:*:} || exit; done
	@rm -rf $(DESTDIR)$(DATADIR)/sandlock/apparmor
	@test ! -d $(DESTDIR)$(DATADIR)/sandlock || rmdir --ignore-fail-on-non-empty $(DESTDIR)$(DATADIR)/sandlock

SOURCES = $(wildcard LICENSE Makefile README.md docs etc helper packaging pam tests)
DEB_TREE := $(BUILD)/deb/pam-sandlock

# dpkg wants debian/ at the top, so it works on a copy. The copy's objects are kept for next time.
# A cross build sets DEBFLAGS, and SHLIBS to the files that say which package has each library.
deb:
	@tests/rig/install-packages tests/packages/build.list packaging/deb.list
	@mkdir -p $(DEB_TREE)
	@rm -f $(BUILD)/deb/*pam-sandlock*_*
	@find $(DEB_TREE) -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
	@cp -a $(SOURCES) packaging/debian $(DEB_TREE)
	@$(if $(SHLIBS),cat $(SHLIBS) > $(DEB_TREE)/debian/shlibs.local)
	@cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD \
		DEB_BUILD_OPTIONS="terse $$DEB_BUILD_OPTIONS" \
		dpkg-buildpackage --build=binary --no-pre-clean --no-sign --check-builddeps $(DEBFLAGS) \
		> ../log 2>&1 || { cat ../log; exit 1; }
	@ls $(BUILD)/deb/libpam-sandlock_*.deb

DSC_TREE := $(BUILD)/dsc/pam-sandlock

dsc:
	@tests/rig/install-packages packaging/deb.list
	@rm -rf $(BUILD)/dsc && mkdir -p $(DSC_TREE)
	@cp -a $(SOURCES) packaging/debian $(DSC_TREE)
	@cd $(BUILD)/dsc && dpkg-source -q --tar-ignore --tar-ignore=__pycache__ --build pam-sandlock
	@rm -r $(DSC_TREE)
	@ls $(BUILD)/dsc/*.dsc

test-deb: test-packages dsc
	@tests/rig/fetch-packages $(BUILD)/packages autopkgtest
	@$(ENTER) packaging/check-deb $(BUILD)

RPM_TREE := $(abspath $(BUILD))/rpm

# On Debian, rpm's database knows none of the installed libraries, and rpm leaves programs
# unstripped and man pages uncompressed. Its script for that is written for bash.
RPM_ON_DEBIAN := --nodeps --define 'build_ldflags -s' \
	--define '__os_install_post bash %{_rpmconfigdir}/brp-compress'

rpm:
	@tests/rig/install-packages tests/packages/build.list tests/packages/packaging.list
	@rm -rf $(RPM_TREE) && mkdir -p $(RPM_TREE)/SOURCES
	@tar -czf $(RPM_TREE)/SOURCES/pam_sandlock-$(VERSION).tar.gz \
		--transform 's,^,pam_sandlock-$(VERSION)/,S' $(SOURCES)
	@env -u MAKEFLAGS -u MAKELEVEL -u BUILD rpmbuild -ba --define '_topdir $(RPM_TREE)' $(RPMFLAGS) \
		$(if $(wildcard /etc/debian_version),$(RPM_ON_DEBIAN)) packaging/rpm/pam_sandlock.spec \
		> $(RPM_TREE)/log 2>&1 || { cat $(RPM_TREE)/log; exit 1; }
	@ls $(RPM_TREE)/RPMS/*/pam_sandlock-$(VERSION)-*.rpm

cross-arm64:
	@packaging/make-arm64 $(BUILD) $(SUBMAKE) all

# The last release, for the tests that upgrade from it.
.PHONY: last-release
test-integration: $(if $(TESTS),$(if $(findstring release,$(TESTS)),last-release),last-release)
last-release: test-packages
	@tests/rig/build-release $(BUILD)/release
