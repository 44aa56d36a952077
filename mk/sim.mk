# The simulation (tests/sim), the spin model (tests/model) and the fault sweep (tests/fault).

TEST_TARGETS += test-sim test-model test-fault

SEED ?= 1
RUNS ?= 1
SIM_CI_RUNS := 300
SIM := $(BUILD)/sim

# The pipeline's own code, compiled so that each memory access calls tests/sim/world/hooks.c.
SIM_PRODUCT := $(patsubst %.c,$(SIM)/obj/%.o, \
	$(call sources,src/sort src/core/ring src/core/merge src/core/housekeeping) \
	src/core/pipeline.c src/io/write/batch_queue.c src/io/write/writer.c)
SIM_COMPILE = $(call say,CC)mkdir -p $(@D) && \
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -O1 -fsanitize=thread -MMD -MP -c -o $@ $<
SIM_WRAPPED := pthread_mutex_lock pthread_mutex_unlock io_uring_queue_init writev pwritev \
	mmap malloc calloc realloc aligned_alloc free \
	scan_kernel scan_list_processes scan_process scan_report_gone module_watch_create cpu_waits_measure

$(SIM)/obj/%.o: %.c $(COMPILE_STAMP)
	$(SIM_COMPILE)

$(SIM)/pipeline.a: $(SIM_PRODUCT) $(LINK_STAMP)
	$(ARCHIVE)

# The linker takes from an archive only what is still undefined, so whatever comes first replaces the library's own.
SIM_PARTS := $(call objects,tests/sim) $(SIM)/pipeline.a $(LIBRARY)
$(SIM)/%: private EXTRA_LIBS += $(SIM_WRAPPED:%=-Wl,--wrap=%)
$(SIM)/sim: $(SIM_PARTS)
	$(LINK)

# A planted bug is a sed script whose first line names the file to patch and the check that must then fail.
SIM_BUGS := $(basename $(notdir $(wildcard tests/sim/bugs/*.sed)))
bug_word = $(word $(2),$(file <tests/sim/bugs/$(1).sed))

define sim_bug_rules
$(SIM)/bugs/$(1).c: tests/sim/bugs/$(1).sed $(call bug_word,$(1),2)
	@mkdir -p $$(@D) && sed -zE -f $$^ >$$@
	@! cmp -s $$@ $$(word 2,$$^) || { echo "$$< no longer matches $$(word 2,$$^)" >&2; exit 1; }
$(SIM)/bugs/$(1).o: $(SIM)/bugs/$(1).c $(COMPILE_STAMP)
	$$(SIM_COMPILE) -w
$(SIM)/bugs/$(1): $(SIM)/bugs/$(1).o $(SIM_PARTS)
	$$(LINK)
sim-bug-$(1): $(SIM)/bugs/$(1)
	@verdict=$$$$($$< 1 2000 $(call bug_word,$(1),3)); status=$$$$?; echo "$(1): $$$$verdict"; exit $$$$status
endef
$(foreach bug,$(SIM_BUGS),$(eval $(call sim_bug_rules,$(bug))))

sim-seeds: $(SIM)/sim
	@$< 1 $(SIM_CI_RUNS)

test-sim: ## the deterministic simulation, and proof that it catches planted bugs
	@$(MAKE) $(PARALLEL) sim-seeds $(SIM_BUGS:%=sim-bug-%)

sim: ## replay one simulated run (SEED), or try many (SEED, RUNS)
	@$(MAKE) $(PARALLEL) $(SIM)/sim
	@$(SIM)/sim $(SEED) $(RUNS)

test-model: ## the spin model of the lanes and wake-ups, and proof that it catches planted bugs (EXHAUSTIVE=1)
	@CC=$(call quote,$(CC)) EXHAUSTIVE=$(EXHAUSTIVE) tests/model/verify $(BUILD)/model

# The real command, with each call that tests/fault/inject.c wraps made to pass through it.
FAULT_WRAPPED = $(sort $(patsubst __wrap_%,%,$(shell nm $< | grep -o '__wrap_.*')))
$(OUT)/fastrec-faulty: private EXTRA_LIBS += $(FAULT_WRAPPED:%=-Wl,--wrap=%)
$(OUT)/fastrec-faulty: $(call objects,tests/fault) $(call objects,tools/fastrec) $(LIBRARY)
	$(LINK)

test-fault: ## fail the Nth write, allocation and open of the real command (EXHAUSTIVE=1)
	@$(MAKE) $(PARALLEL) all workloads
	+@$(call build_in,asan,fastrec-faulty)
	FASTREC_BUILD=$(BUILD) EXHAUSTIVE=$(EXHAUSTIVE) $(PYTEST) tests/fault

.PHONY: test-sim sim sim-seeds $(SIM_BUGS:%=sim-bug-%) test-model test-fault
-include $(wildcard $(SIM_PRODUCT:.o=.d) $(SIM)/bugs/*.d)
