# ringstress, and the comparison with perf. BENCH_ARGS='--help' shows how to choose workloads, recorders and rounds.

BENCH_HELPERS := $(OUT)/bench/count $(OUT)/bench/chains $(OUT)/bench/stacks $(OUT)/bench/mappings
PROGRAMS += $(OUT)/ringstress $(BENCH_HELPERS) $(if $(filter build,$(OUT)),bench/ringstress)
TEST_TARGETS += test-ringstress

# bench/stress/kernel.c stands in for the kernel at these calls.
RINGSTRESS_WRAPS := record_clock_now waker_wait futex_wait thread_current_cpu
$(OUT)/ringstress: private EXTRA_LIBS += $(RINGSTRESS_WRAPS:%=-Wl,--wrap=%)
$(OUT)/ringstress: $(call objects,bench/stress) $(LIBRARY)
	$(LINK)

bench/ringstress: $(OUT)/ringstress
	$(call say,COPY)rm -f $@ && cp $< $@

$(OUT)/bench/count $(OUT)/bench/chains: $(OUT)/bench/%: $(OUT)/obj/bench/helpers/%.o $(LIBRARY)
	$(LINK)

$(OUT)/bench/stacks $(OUT)/bench/mappings: $(OUT)/bench/%: bench/helpers/%.c bench/stress/dice.h
	@mkdir -p $(@D)
	$(call say,CC)$(CC) $(WORKLOAD_CFLAGS) -Ibench $(WARNINGS) $(if $(WERROR),-Werror) -o $@ $<

bench: ## compare fastrec and fastread with perf (slow; root; BENCH_ARGS)
	@scripts/install-packages build perf python bench
	@$(MAKE) -s $(PARALLEL) all $(BUILD)/workloads/storm $(BUILD)/workloads/switcher
	$(PYTHON) bench/compare --build $(BUILD) $(BENCH_ARGS)

test-ringstress: ## the whole pipeline on made-up rings, under TSan
	+@$(call build_in,tsan,ringstress)
	TSAN_OPTIONS=halt_on_error=1 $(BUILD)/tsan/ringstress --rings 8 --idle 2 --producers 3 --records 150k \
		--mix mixed --ring-size 256K --rotate 50ms
	TSAN_OPTIONS=halt_on_error=1 $(BUILD)/tsan/ringstress --rings 40 --producers 2 --records 5k \
		--size 64-8K --ring-size 256K --skew 5ms --hot 50 --rotate 200K

.PHONY: bench test-ringstress
