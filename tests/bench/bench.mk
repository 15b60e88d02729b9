# Measurements, outside CI. Included by the Makefile; docs/performance.md describes them.

# ONLY='logins spawn' picks rows, and ROUNDS=5 replaces each row's own count.
ONLY   ?=
ROUNDS ?=
BENCH_RESULTS := $(BUILD)/bench/results.md
BENCH_PYTHON  := env PYTHONPATH=tests/integration $(PYTHON) -B -u

.PHONY: bench bench-packages bench-chart compat load test-faults
bench-packages:
	@$(PACKAGES) $(addprefix tests/packages/,build.list rig.list logins.list)

$(BUILD)/bench/floor.so: $(BUILD)/tests/bench/floor.o $(call library,base)
	@mkdir -p $(@D)
	$(call say,LD) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,-z,nodelete -o $@ $^ -lpam

bench: SHELL := bash -o pipefail
bench: bench-packages
	@$(MAKE) -s $(SUBMAKE) $(BUILD)/bench/floor.so
	@BUILD=$(BUILD) tests/bench/enter tests/bench/peers.list $(BENCH_PYTHON) \
		tests/bench/bench.py $(if $(ROUNDS),--rounds $(ROUNDS)) $(ONLY) | tee $(BENCH_RESULTS)
	$(if $(ONLY)$(ROUNDS),,@$(MAKE) -s bench-chart)

bench-chart:
	$(PYTHON) -B tests/bench/chart.py < $(BENCH_RESULTS) > $(BUILD)/bench/chart.svg
	cp $(BUILD)/bench/chart.svg docs/performance.svg

# TERM_OPTIONS='--accounts 30 --rounds 1 --idle 1' makes it quick.
.PHONY: bench-history
bench-history: bench-packages
	@$(ENTER) $(BENCH_PYTHON) tests/bench/term.py $(TERM_OPTIONS)

compat: bench-packages
ifneq ($(ONLY),containers)
	@$(PACKAGES) tests/bench/coursework.list
	@BUILD=$(BUILD) tests/bench/enter tests/bench/compat.list $(BENCH_PYTHON) \
		tests/bench/compat.py $(filter-out containers,$(ONLY))
endif
ifneq ($(filter containers,$(or $(ONLY),containers)),)
	@$(PACKAGES) tests/packages/network.list
	@tests/bench/fetch-runtimes $(BUILD)/bench/fetched
	@BUILD=$(BUILD) tests/bench/enter tests/bench/runtimes.list env --chdir=tests/integration \
		$(PYTHON) -B -m pytest -c pytest.ini -p conftest --noconftest \
		../bench/test_real_containers.py $(TESTS)
	@BUILD=$(BUILD) tests/vm/enter --carry $(BUILD)/bench/fetched/vm tests/vm/pytest \
		bench/test_real_containers.py -k podman
endif

# ACCOUNTS=5 LOGINS=100 makes it quick.
ACCOUNTS ?= 1000
LOGINS   ?= 3000
load: bench-packages
	@$(PACKAGES) tests/packages/network.list
	@$(ENTER) prlimit --nofile=8192 env ACCOUNTS=$(ACCOUNTS) LOGINS=$(LOGINS) $(BENCH_PYTHON) \
		-m pytest -s -p no:cacheprovider --tb=short tests/bench/test_load.py $(TESTS)

test-faults: test-packages
	@$(ENTER) env --chdir=tests/integration FAULTS=all $(PYTHON) -B -m pytest -s -v test_faults.py \
		test_network_faults.py test_root_faults.py test_killed_commands.py $(TESTS)

# NETWORK_OPTIONS='--accounts 3 --rounds 1' makes it quick.
.PHONY: bench-network
bench-network: bench-packages
	@$(PACKAGES) tests/packages/network.list
	@BUILD=$(BUILD) tests/bench/enter tests/bench/network.list prlimit --nofile=4096 \
		$(BENCH_PYTHON) tests/bench/network.py $(NETWORK_OPTIONS)

# RUNS=200 makes it quick, and ONLY='Java Node max_memory' picks languages and limits.
.PHONY: bench-verdicts bench-verdicts-vm
bench-verdicts: bench-packages
	@$(PACKAGES) tests/packages/walls.list tests/packages/budget.list
	@$(ENTER) $(BENCH_PYTHON) tests/bench/verdicts.py $(or $(RUNS),2000) $(ONLY)

bench-verdicts-vm:
	@$(PACKAGES) tests/packages/budget.list
	@tests/vm/pack-runtimes $(BUILD)/runtimes
	@tests/bench/answers/build $(BUILD)/runtimes
	@BUILD=$(BUILD) tests/vm/enter --carry $(BUILD)/runtimes $(BENCH_PYTHON) \
		tests/bench/verdicts.py --cgroup required $(or $(RUNS),68) $(ONLY)

# COURSE_OPTIONS='--accounts 10 --rounds 1' makes it quick.
.PHONY: bench-course
bench-course: bench-packages
	@$(ENTER) prlimit --nofile=4096 $(BENCH_PYTHON) tests/bench/course.py $(COURSE_OPTIONS)

.PHONY: bench-directory
bench-directory: bench-packages site-packages
	@$(ENTER) $(BENCH_PYTHON) tests/bench/directory.py $(ROUNDS)

.PHONY: bench-root test-debian-root
bench-root: bench-packages
	@$(PACKAGES) tests/packages/root.list
	@$(ENTER) $(BENCH_PYTHON) tests/bench/root.py $(ROUNDS)

# The virtual machine's Debian 13, as the root of this host's logins.
test-debian-root: bench-packages
	@$(PACKAGES) tests/packages/root.list tests/vm/host.list
	@image=$$(tests/vm/make-image 13) && tests/bench/pack-root "$$image/root" $(BUILD)/debian-13.sqfs
	@$(ENTER) env --chdir=tests/integration DEBIAN_ROOT=/src/$(BUILD)/debian-13.sqfs \
		$(PYTHON) -B -m pytest -v test_root.py -k debian
