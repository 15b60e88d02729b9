# Builds and installs the module, its programs and the command. Checks live in tests/checks.mk.

VERSION    := 0.2.0
PREFIX     ?= /usr/local
BINDIR     ?= $(PREFIX)/bin
LIBEXECDIR ?= $(PREFIX)/libexec/sandlock
DATADIR    ?= $(PREFIX)/share
SYSCONFDIR ?= /etc
# PAM looks in one folder only, whatever PREFIX is. Before 1.5.2 it has no file for pkg-config.
PAMDIR     ?= $(patsubst %/,%,$(or $(shell $(PKG_CONFIG) --silence-errors --variable=libdir pam), \
	$(dir $(abspath $(shell $(CC) -print-file-name=libpam.so)))))/security
ACCOUNT    ?= sandlock
BUILD      ?= build
PKG_CONFIG ?= pkg-config

CFLAGS   ?= -O2 -g
WARNINGS := -Wall -Wextra -Wformat=2 -Wshadow -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wpointer-arith -Wwrite-strings -Wimplicit-fallthrough $(WERROR)
HARDENING := -fstack-protector-strong -fstack-clash-protection \
	$(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),-fcf-protection)
# Before GCC 12, glibc warns of the third level.
FORTIFY  ?= -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=$(shell $(CC) -O -Werror -U_FORTIFY_SOURCE \
	-D_FORTIFY_SOURCE=3 -E -include features.h - < /dev/null > /dev/null 2>&1 && echo 3 || echo 2)
DEFINES  := -D_GNU_SOURCE -DSANDLOCK_VERSION='"$(VERSION)"' -DSANDLOCK_ACCOUNT='"$(ACCOUNT)"' \
	-DSANDLOCK_HELPER='"$(LIBEXECDIR)/sandlock-helper"' \
	-DSANDLOCK_BROKER='"$(LIBEXECDIR)/sandlock-broker"' -DSANDLOCK_COMMAND='"$(BINDIR)/sandlock"' \
	-DSANDLOCK_FIREWALL='"$(LIBEXECDIR)/sandlock-firewall"' \
	-DSANDLOCK_COMPILER='"$(LIBEXECDIR)/sandlock-compiler"' \
	-DSANDLOCK_DEPUTY='"$(LIBEXECDIR)/sandlock-deputy"' \
	-DSANDLOCK_EXPIRE='"$(LIBEXECDIR)/sandlock-expire"' \
	-DSANDLOCK_SUPERVISOR='"$(LIBEXECDIR)/sandlock-supervisor"' \
	-DSANDLOCK_PROFILES='"$(DATADIR)/sandlock/apparmor"' \
	-DSANDLOCK_CONF='"$(SYSCONFDIR)/sandlock.conf"'
# Without libsystemd's headers there are no cgroups under systemd; SD_BUS= leaves it out.
SD_BUS   ?= $(shell $(PKG_CONFIG) --exists libsystemd && echo yes)
DEFINES  += $(if $(SD_BUS),-DHAVE_SD_BUS)
# Days past its maximum age for which pam_unix still takes a password.
DEFINES  += -DPASSWORD_GRACE=$(shell $(PKG_CONFIG) --atleast-version=1.6 pam && echo 0 || echo 1)
ALL_CPPFLAGS := -Ihelper $(DEFINES) $(CPPFLAGS) $(FORTIFY)
ALL_CFLAGS   := -std=gnu11 -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
	$(WARNINGS) $(HARDENING) $(CFLAGS)
ALL_LDFLAGS  := -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard $(1))))
folders = $(call objects,$(shell find $(1) -name '*.c'))
# A library is one folder, without the folders in it.
library = $(call objects,$(patsubst %,helper/lib/%/*.c,$(1)))

.PHONY: all install unused uninstall uninstall-extras clean FORCE

# The programs in LIBEXECDIR, each after those that it runs.
INTERNAL := $(addprefix sandlock-,broker compiler deputy expire firewall supervisor helper)
BINARIES := $(addprefix $(BUILD)/,$(INTERNAL) sandlock)
all: $(BUILD)/pam_sandlock.so $(BINARIES)

WIRE       := $(call objects,helper/lib/wire/wire.c)
LAUNCH     := $(filter-out %/main.o,$(call folders,helper/launch)) \
	$(call library,base spec sandbox wire state view state/history enter state/workspace)
CLI_LIBS   := -lseccomp -lacl -lconfig -ljson-c -lnettle -lsmartcols

# Each program is made of the folders named here, so a call into any other fails to link.
$(BUILD)/pam_sandlock.so: $(call folders,pam) $(call library,base spec policy sandbox wire state enter)
$(BUILD)/pam_sandlock.so: LIBS := -lpam

$(BUILD)/sandlock-broker: $(call folders,helper/broker) $(call library,base spec policy pam) \
	$(WIRE) $(call objects,helper/lib/state/turns.c)

$(BUILD)/sandlock-compiler: $(call folders,helper/compiler) $(call library,base spec policy parser) $(WIRE)
$(BUILD)/sandlock-compiler: LIBS := -lconfig -lseccomp

$(BUILD)/sandlock-deputy: $(call folders,helper/deputy) $(call library,base) $(WIRE) \
	$(call objects,helper/lib/sandbox/tag.c helper/lib/wire/address.c)

$(BUILD)/sandlock-expire: $(call folders,helper/expire) $(call library,base state/history)

$(BUILD)/sandlock-firewall: $(call folders,helper/firewall) $(call library,base) $(WIRE)
$(BUILD)/sandlock-firewall: LIBS := -lnftnl

$(BUILD)/sandlock-supervisor: $(call folders,helper/supervisor) \
	$(call library,base spec sandbox wire state view state/history)
$(BUILD)/sandlock-supervisor: LIBS := -lseccomp

$(BUILD)/sandlock-helper: $(call folders,helper/launch) $(call library,policy pam) $(LAUNCH)
$(BUILD)/sandlock-helper: LIBS := -lseccomp -lacl

$(BUILD)/sandlock: $(call folders,helper/cli) $(call library,policy pam parser) $(LAUNCH)
$(BUILD)/sandlock: LIBS := $(CLI_LIBS)

# Paths are compiled in, so a change of PREFIX or flags must rebuild.
$(BUILD)/flags: export FLAGS := $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS)
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@printf '%s\n' "$$FLAGS" | cmp -s - $@ || printf '%s\n' "$$FLAGS" > $@

ifndef V
say = @echo '  $(1) $@';
endif

$(BUILD)/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(call say,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# nodelete: the fork handler must outlive pam_end(), which unloads modules.
$(BUILD)/pam_sandlock.so: pam/exports.map
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,-z,nodelete,-z,defs \
		-Wl,--version-script=pam/exports.map -o $@ $(filter %.o,$^) $(LIBS)

$(BINARIES):
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -pie -o $@ $^ $(LIBS)

# Entries of MODE:SOURCE:TARGET, each after those that it runs. An existing policy is never replaced.
INSTALLED = $(foreach name,$(INTERNAL),755:$(BUILD)/$(name):$(LIBEXECDIR)/$(name)) \
	755:$(BUILD)/sandlock:$(BINDIR)/sandlock \
	$(if $(wildcard $(DESTDIR)$(SYSCONFDIR)/sandlock.conf),,644:etc/sandlock.conf:$(SYSCONFDIR)/sandlock.conf) \
	644:$(BUILD)/pam_sandlock.so:$(PAMDIR)/pam_sandlock.so $(EXTRAS)

install: all
ifeq ($(DESTDIR),)
	getent passwd $(ACCOUNT) > /dev/null || PATH="$$PATH:/usr/sbin" useradd --system --user-group \
		--no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin \
		--comment 'pam_sandlock supervisor' $(ACCOUNT)
endif
	test -d $(DESTDIR)$(SYSCONFDIR)/sandlock.d || install -d -m 755 $(DESTDIR)$(SYSCONFDIR)/sandlock.d
	packaging/install-files '$(DESTDIR)' $(INSTALLED)
	$(if $(DESTDIR),,$(LIBEXECDIR)/selinux-module install)
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/doc/sandlock/examples $(wildcard etc/*.conf etc/*/*)

# A PAM stack that names a missing module refuses everyone, root included.
unused:
	@if grep -ls '^[^#]*pam_sandlock\.so' $(DESTDIR)/etc/pam.d/*; then \
		echo 'These files still load pam_sandlock.so. Remove those lines first,' \
			'or nobody could log in.' >&2; exit 1; fi

uninstall-extras: unused
uninstall: unused uninstall-extras
	rm -f $(DESTDIR)$(PAMDIR)/pam_sandlock.so $(DESTDIR)$(BINDIR)/sandlock \
		$(addprefix $(DESTDIR)$(LIBEXECDIR)/,$(INTERNAL))
	rm -rf $(DESTDIR)$(DATADIR)/doc/sandlock $(DESTDIR)/var/lib/sandlock/.policy \
		$(DESTDIR)/var/lib/sandlock/.filters $(DESTDIR)/var/lib/sandlock/.turns \
		$(DESTDIR)/var/lib/sandlock/.groups
	test ! -d $(DESTDIR)$(LIBEXECDIR) || rmdir --ignore-fail-on-non-empty $(DESTDIR)$(LIBEXECDIR)
	@echo 'Kept: the policy, the workspaces and the $(ACCOUNT) account.'

clean:
	rm -rf $(BUILD)

-include $(patsubst %.o,%.d,$(call folders,pam helper/*))
-include tests/checks.mk tests/vm/vm.mk tests/el9/el9.mk tests/site/site.mk tests/bench/bench.mk tests/fuzz/fuzz.mk \
	tests/fleet/fleet.mk packaging/packaging.mk
