# libFuzzer targets. Included by the Makefile; docs/internals/testing.md describes them.

FUZZ         ?= policy fields control answer copies
FUZZ_SECONDS ?= 30
FUZZ_OBJECTS := $(call objects,tests/fuzz/*.c)
FUZZERS      := $(basename $(FUZZ_OBJECTS))
# With no other process and no network in sight. The outer limit ends a hang.
FUZZ_ALONE    = unshare --map-root-user --pid --net --mount-proc --fork --kill-child \
	timeout --signal=ABRT $$(($(FUZZ_SECONDS) + 120))

.PHONY: fuzz run-fuzzers
fuzz:
	@$(PACKAGES) tests/packages/build.list tests/fuzz/packages.list
	@$(MAKE) $(SUBMAKE) BUILD=$(BUILD)/fuzz CC=clang FORTIFY=-U_FORTIFY_SOURCE \
		CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link' run-fuzzers

$(FUZZERS): %: %.o $(CORE)
	$(call say,LD) $(CC) $(ALL_CFLAGS) -fsanitize=fuzzer -o $@ $^ $(CLI_LIBS) \
		$(if $(findstring control,$@),-Xlinker --wrap=log_system)

# The corpus grows from run to run. An input that fails is saved beside it, as NAME-crash-*.
run-fuzzers: $(FUZZERS)
	@mkdir -p $(addprefix $(BUILD)/corpus/,policy fields control answer copies)
	@cp tests/fuzz/*.conf etc/*.conf etc/examples/*.conf $(BUILD)/corpus/policy
	@{ printf '\21\0\5\10\0state'; head -c 8 /dev/zero; } > $(BUILD)/corpus/fields/report
	@for type in $$(seq 22); do printf '\201%b\0\0' "\\0$$(printf %o $$type)" \
		> $(BUILD)/corpus/control/type-$$type; done
	@for view in 0 1 2 3 4 5 6 7 8; do { printf '%blab\n1\n\0' "\\0$$(printf %o $$view)"; \
		printf '1699999990 event=%s\n' 'open login=1' 'exit cpu_seconds=1.50' 'end processes=1' \
			'limit limit=max_memory action=killed cap=9 command="a<script>\x1b" suppressed=1'; \
		printf '\0'; for kind in 21 47 56 40 20; do printf '\40\361Se1111111<11%b\0' "\\0$$kind"; done; \
		} > $(BUILD)/corpus/copies/view-$$view; done
	@cd $(BUILD); status=0; for name in $(FUZZ); do \
		if $(FUZZ_ALONE) tests/fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -max_len=16384 \
			-len_control=20 -print_funcs=0 \
			-artifact_prefix=$$name- corpus/$$name > $$name.log 2>&1; \
		then echo "  PASS $$name $$(grep DONE $$name.log)"; \
		else tail -n 60 $$name.log; echo "  FAIL $$name"; status=1; fi; \
	done; exit $$status

-include $(FUZZ_OBJECTS:.o=.d)
