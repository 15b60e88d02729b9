# Measurements, outside CI. Included by the Makefile; docs/performance.md describes them.

# ONLY='logins spawn' picks rows, and ROUNDS=5 replaces each row's own count.
ONLY   ?=
ROUNDS ?=
BENCH_RESULTS := $(BUILD)/bench/results.md
BENCH_PYTHON  := env PYTHONPATH=tests/integration $(PYTHON) -B -u

.PHONY: bench bench-packages
bench-packages:
	@$(PACKAGES) $(addprefix tests/packages/,build.list rig.list logins.list)

bench: SHELL := bash -o pipefail
bench: bench-packages
	@mkdir -p $(dir $(BENCH_RESULTS))
	@BUILD=$(BUILD) tests/bench/enter tests/bench/peers.list $(BENCH_PYTHON) \
		tests/bench/bench.py $(if $(ROUNDS),--rounds $(ROUNDS)) $(ONLY) | tee $(BENCH_RESULTS)
