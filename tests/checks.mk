# Tests, linters and the demo. Included by the Makefile; docs/internals/testing.md describes the targets.

JOBS     ?= $(shell nproc)
# The distribution's Python, which is the one that sees the distribution's pytest.
PYTHON   ?= /usr/bin/python3
TESTS    ?=
SUBMAKE   = --no-print-directory $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(JOBS))
PACKAGES := tests/rig/install-packages
ENTER    := BUILD=$(BUILD) tests/rig/enter
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: test test-packages test-unit test-sanitize test-integration test-programs \
	install-test-programs install-unit-tests run-unit-tests demo lint lint-packages \
	lint-format lint-scripts lint-layers lint-compile lint-tidy format

# Each stage is a make of its own, so that nothing compiles before its headers are installed.
# One that fails does not hide the others.
test:
	@status=0; for stage in test-unit test-sanitize test-integration; do \
		$(MAKE) $(SUBMAKE) $$stage || status=1; \
	done; exit $$status

test-packages:
	@$(PACKAGES) $(filter-out %/lint.list,$(wildcard tests/packages/*.list))
	@tests/rig/fetch-packages $(BUILD)/packages postfix exim4-daemon-light procmail maildrop

test-unit: test-packages
	@$(MAKE) $(SUBMAKE) run-unit-tests

test-sanitize: test-packages
	@$(MAKE) $(SUBMAKE) BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g $(SANITIZE)' \
		FORTIFY=-U_FORTIFY_SOURCE run-unit-tests

# Most of a test's time is spent waiting, so the whole suite is dealt out to several hosts.
SHARDS := $(addprefix test-shard-,1 2 3 4)
# Except these, which pass on a busy machine too, but find more on a quiet one.
ALONE  := test_memory_races.py \
	test_memory.py::test_huge_pages_pass_the_bound_only_while_the_supervisor_waits_for_a_core
PYTEST  = $(ENTER) env --chdir=tests/integration $(PYTHON) -B -m pytest $(PYTEST_ADDOPTS)

test-integration: test-packages
ifeq ($(TESTS),)
	@$(MAKE) $(SUBMAKE) all test-programs
	@status=0; MAKEFLAGS= $(MAKE) --no-print-directory -j --keep-going --output-sync=target \
		BUILD=$(BUILD) $(SHARDS) || status=1; \
	$(PYTEST) $(ALONE) && exit $$status
else
	@$(PYTEST) $(subst tests/integration/,,$(TESTS))
endif

.PHONY: $(SHARDS)
$(SHARDS): test-shard-%:
	@$(PYTEST) --shard=$*/$(words $(SHARDS)) $(addprefix --deselect=,$(ALONE))

demo:
	@$(PACKAGES) tests/packages/build.list tests/packages/rig.list
	@$(ENTER) tests/demo/demo

# Unit tests: a program for each test_*.c. The other C files there are shared by all of them.

# Tests take what they call from one archive of everything.
CORE := $(BUILD)/libcore.a
$(CORE): $(filter-out %/main.o,$(call folders,$(addprefix helper/,cli compiler launch lib supervisor)))
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

UNIT_OBJECTS := $(call objects,tests/unit/*.c)
UNIT_TESTS   := $(basename $(call objects,tests/unit/test_*.c))
UNIT_SHARED  := $(filter-out $(UNIT_TESTS:=.o) %/supervisor_fixture.o,$(UNIT_OBJECTS))

# The supervisor's tests set its clock, and hear what it says.
SUPERVISOR_TESTS := $(addprefix $(BUILD)/tests/unit/,test_supervisor test_cgroup_backend)
$(SUPERVISOR_TESTS): $(BUILD)/tests/unit/supervisor_fixture.o
$(SUPERVISOR_TESTS): private WRAPPED := clock_gettime log_system terminal_write_all call_continue call_fail

$(UNIT_TESTS): %: %.o $(UNIT_SHARED) $(CORE)
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(CORE) \
		$(WRAPPED:%=-Wl,--wrap=%) $(CLI_LIBS) -lcmocka

install-unit-tests: $(UNIT_TESTS)
	@install -D -t $(DESTDIR) $^

run-unit-tests: $(UNIT_TESTS)
	@status=0; for test in $^; do \
		if $$test > $$test.log 2>&1; then \
			echo "  PASS $$test ($$(grep -c '^\[ *OK \]' $$test.log) tests)"; \
			sed -n 's/^\[ *SKIPPED \] \([0-9]*\) test.*/       \1 skipped: see its .log/p' $$test.log; \
		else cat $$test.log; echo "  FAIL $$test"; status=1; fi; \
	done; exit $$status

# Probe programs for the integration tests. Those in COMPAT are also built as 32-bit NAME-32.
# On arm64, only the compiler of packaging/make-arm64 can do that.

PROGRAM_OBJECTS := $(call objects,tests/programs/*.c)
PROGRAMS        := $(basename $(PROGRAM_OBJECTS))
COMPAT          := $(if $(filter x86_64-% aarch64-unknown-%,$(shell $(CC) -dumpmachine)),rawcall forks transfers handled)
COMPAT_PROGRAMS := $(addsuffix -32,$(filter $(addprefix %/,$(COMPAT)),$(PROGRAMS)))

$(PROGRAMS): %: %.o
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -pthread -o $@ $< -lpam -lm

$(COMPAT_PROGRAMS): $(BUILD)/%-32: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(call say,CC) $(CC) -m32 $(ALL_CPPFLAGS) $(ALL_CFLAGS) -pthread -o $@ $<

test-programs: $(PROGRAMS) $(COMPAT_PROGRAMS)

install-test-programs: $(PROGRAMS) $(COMPAT_PROGRAMS)
	$(if $^,install -m 755 -t $(DESTDIR)$(BINDIR) $^)

-include $(patsubst %.o,%.d,$(UNIT_OBJECTS) $(PROGRAM_OBJECTS))

# Linters.

C_FILES      = $(shell find pam helper tests -name '*.[ch]')
TIDY_STAMPS  = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))
scripts      = $(shell grep -rlsE -m1 '^.!/.*$(1)' .ci tests packaging --exclude='*.*')
SHELL_FILES  = $(call scripts,/(ba)?sh) $(shell find tests -name '*.sh')
PYTHON_FILES = $(call scripts,python3) $(shell find etc tests -name '*.py')
BLACK        = $(PYTHON) -m black --quiet --line-length 100
# How far the analyzer follows each function. Its own default, 225000, takes four times as long.
TIDY_NODES  ?= 25000
TIDY_FLAGS   = -std=gnu11 -Ihelper $(DEFINES) $(CPPFLAGS) \
	-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

lint-packages:
	@$(PACKAGES) tests/packages/build.list tests/packages/lint.list

lint: lint-packages
	@$(MAKE) $(SUBMAKE) --keep-going --output-sync=target BUILD=$(BUILD)/lint WERROR=-Werror \
		lint-format lint-scripts lint-layers lint-compile lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)
	@$(BLACK) --check --diff $(PYTHON_FILES)

lint-scripts:
	@shellcheck --external-sources $(SHELL_FILES)
	@$(PYTHON) -m flake8 $(PYTHON_FILES)
	@tests/lint/causes
	@tests/lint/primitives
	@tests/lint/links
	@tests/lint/messages

lint-layers: $(call folders,pam helper/*)
	@tests/lint/layers $^

lint-compile: all test-programs $(UNIT_TESTS)

lint-tidy: $(TIDY_STAMPS)

# The object stands for the source and every header that it includes.
$(BUILD)/tidy/%.ok: %.c $(BUILD)/%.o .clang-tidy
	@mkdir -p $(@D)
	@echo '  TIDY $<'
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) > $@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

format: lint-packages
	@clang-format -i $(C_FILES)
	@$(BLACK) $(PYTHON_FILES)
