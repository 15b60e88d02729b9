# Builds and installs the module, the helper and the command. Checks live in tests/checks.mk.

VERSION    := 0.2.0
PREFIX     ?= /usr/local
BINDIR     ?= $(PREFIX)/bin
LIBEXECDIR ?= $(PREFIX)/libexec/sandlock
DATADIR    ?= $(PREFIX)/share
SYSCONFDIR ?= /etc
# PAM looks in one folder only, whatever PREFIX is.
PAMDIR     ?= $(patsubst %/,%,$(shell $(PKG_CONFIG) --variable=libdir pam))/security
ACCOUNT    ?= sandlock
BUILD      ?= build
PKG_CONFIG ?= pkg-config

CFLAGS   ?= -O2 -g
WARNINGS := -Wall -Wextra -Wformat=2 -Wshadow -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wpointer-arith -Wwrite-strings -Wimplicit-fallthrough $(WERROR)
HARDENING := -fstack-protector-strong -fstack-clash-protection \
	$(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),-fcf-protection)
FORTIFY  ?= -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
DEFINES  := -D_GNU_SOURCE -DSANDLOCK_VERSION='"$(VERSION)"' -DSANDLOCK_ACCOUNT='"$(ACCOUNT)"' \
	-DSANDLOCK_HELPER='"$(LIBEXECDIR)/sandlock-helper"' \
	-DSANDLOCK_BROKER='"$(LIBEXECDIR)/sandlock-broker"' -DSANDLOCK_COMMAND='"$(BINDIR)/sandlock"' \
	-DSANDLOCK_FIREWALL='"$(LIBEXECDIR)/sandlock-firewall"' \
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
folders = $(call objects,$(addsuffix /*.c,$(1)) $(addsuffix /*/*.c,$(1)))
library = $(call folders,$(addprefix helper/lib/,$(1)))

# Each program is made of the folders named here, so a call into any other fails to link.
HELPER_MAIN := $(call objects,helper/launch/main.c)
SUPERVISOR  := $(call folders,helper/supervisor) $(call library,base spec protocol view history)
LAUNCH      := $(filter-out $(HELPER_MAIN),$(call folders,helper/launch)) \
	$(call library,enter workspace)
PAM_OBJECTS    := $(call folders,pam) $(call library,base spec policy protocol timeline enter)
HELPER_OBJECTS := $(HELPER_MAIN) $(LAUNCH) $(SUPERVISOR)
BROKER_OBJECTS := $(call folders,helper/broker) $(call library,base spec policy pam) \
	$(call objects,helper/lib/protocol/wire.c)
CLI_OBJECTS    := $(call folders,helper/cli) $(call library,policy pam parser timeline) \
	$(LAUNCH) $(SUPERVISOR)

PAM_LIBS    := -lpam -lseccomp
HELPER_LIBS := -lseccomp
CLI_LIBS    := $(HELPER_LIBS) -lconfig -ljson-c -lmd -lsmartcols

.PHONY: all install unused uninstall uninstall-extras clean FORCE
all: $(BUILD)/pam_sandlock.so $(BUILD)/sandlock-helper $(BUILD)/sandlock-broker $(BUILD)/sandlock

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
$(BUILD)/pam_sandlock.so: $(PAM_OBJECTS) pam/exports.map
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,-z,nodelete,-z,defs \
		-Wl,--version-script=pam/exports.map -o $@ $(PAM_OBJECTS) $(PAM_LIBS)

$(BUILD)/sandlock-helper: $(HELPER_OBJECTS)
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -pie -o $@ $^ $(HELPER_LIBS)

$(BUILD)/sandlock-broker: $(BROKER_OBJECTS)
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -pie -o $@ $^
FIREWALL_OBJECTS := $(call folders,helper/firewall) $(call library,base) \
	$(call objects,helper/lib/protocol/wire.c)
all: $(BUILD)/sandlock-firewall
$(BUILD)/sandlock-firewall: $(FIREWALL_OBJECTS)
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -pie -o $@ $^ -lnftnl
-include $(FIREWALL_OBJECTS:.o=.d)

$(BUILD)/sandlock: $(CLI_OBJECTS)
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -pie -o $@ $^ $(CLI_LIBS)

# Entries of MODE:SOURCE:TARGET, each after those that it runs. An existing policy is never replaced.
INSTALLED = $(foreach name,broker firewall helper,755:$(BUILD)/sandlock-$(name):$(LIBEXECDIR)/sandlock-$(name)) \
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
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/doc/sandlock/examples $(wildcard etc/*.conf etc/*/*)

# A PAM stack that names a missing module refuses everyone, root included.
unused:
	@if grep -ls '^[^#]*pam_sandlock\.so' $(DESTDIR)/etc/pam.d/*; then \
		echo 'These files still load pam_sandlock.so. Remove those lines first,' \
			'or nobody could log in.' >&2; exit 1; fi

uninstall-extras: unused
uninstall: unused uninstall-extras
	rm -f $(DESTDIR)$(PAMDIR)/pam_sandlock.so $(DESTDIR)$(BINDIR)/sandlock \
		$(DESTDIR)$(LIBEXECDIR)/sandlock-helper $(DESTDIR)$(LIBEXECDIR)/sandlock-broker
	rm -rf $(DESTDIR)$(DATADIR)/doc/sandlock $(DESTDIR)/var/lib/sandlock/.policy \
		$(DESTDIR)/var/lib/sandlock/.filters $(DESTDIR)/var/lib/sandlock/.turns
	rm -f $(DESTDIR)$(LIBEXECDIR)/sandlock-firewall
	test ! -d $(DESTDIR)$(LIBEXECDIR) || rmdir --ignore-fail-on-non-empty $(DESTDIR)$(LIBEXECDIR)
	@echo 'Kept: the policy, the workspaces and the $(ACCOUNT) account.'

clean:
	rm -rf $(BUILD)

-include $(patsubst %.o,%.d,$(sort $(CLI_OBJECTS) $(HELPER_OBJECTS) $(BROKER_OBJECTS) $(PAM_OBJECTS)))
-include tests/checks.mk tests/vm/vm.mk tests/bench/bench.mk tests/fuzz/fuzz.mk packaging/packaging.mk
