# The lock-free core, built for arm64 and run under qemu-user. Outside CI.

ARM64_TESTS := $(patsubst %.c,$(BUILD)/arm64/%,$(wildcard tests/threads/sort_*.c))

$(BUILD)/arm64/%: %.c FORCE
	@mkdir -p $(@D)
	$(call say,CC)aarch64-linux-gnu-gcc -std=gnu11 -O2 -static -pthread -D_GNU_SOURCE -Isrc -Itests $(WARNINGS) \
		-o $@ $< $(call sources,src/base src/sort) -lm

test-arm64: ## the lane and merge tests, for arm64 under qemu-user
	@scripts/install-packages qemu-user
	@$(MAKE) $(PARALLEL) nothing $(ARM64_TESTS)
	@RUNNER=qemu-aarch64 scripts/run-tests plain $(RESULTS)/$@ $(ARM64_TESTS)

.PHONY: test-arm64
