# The tests. ONLY=TEXT keeps the unit, threaded and fuzz programs whose path holds TEXT, or goes to pytest's -k.

TEST_TARGETS += test-unit test-threads test-fuzz test-e2e

# A target counts as one test, unless it leaves JUnit files in $(RESULTS)/TARGET.
RESULTS := $(BUILD)/results
FUZZ_RUNS ?= 20000
FUZZ_SEED ?= 1
# A folder of recordings from elsewhere, each of which test-e2e then reads and unpacks too.
RECORDINGS ?=

only = $(if $(ONLY),$(foreach path,$(1),$(if $(findstring $(ONLY),$(path)),$(path))),$(1))
UNIT_SOURCES := $(foreach path,$(call sources,tests/unit),$(if $(filter test_%,$(notdir $(path))),$(path)))
UNIT_TESTS := $(call only,$(UNIT_SOURCES:%.c=%))
THREAD_TESTS := $(call only,$(basename $(wildcard tests/threads/*.c)))
FUZZERS := $(call only,$(basename $(wildcard tests/fuzz/fuzz_*.c)))
WORKLOADS := $(patsubst tests/%.c,$(BUILD)/%,$(filter-out %.bpf.c,$(wildcard tests/workloads/*.c)))

# Helpers: all of tests/support, and the files of tests/unit and tests/fuzz that are not tests.
SUPPORT := $(OUT)/test-support.a
$(SUPPORT): $(filter-out $(UNIT_SOURCES:%.c=$(OUT)/obj/%.o) $(OUT)/obj/tests/fuzz/fuzz_%, \
		$(call objects,tests/support $(if $(filter fuzz,$(VARIANT)),tests/fuzz,tests/unit))) $(LINK_STAMP)
	$(ARCHIVE)

TESTED := $(SUPPORT) $(OUT)/tool-fastrec.a $(OUT)/tool-fastread.a $(LIBRARY)
# Naming these keeps make from deleting them as intermediate files.
$(call objects,tests):

# Criterion's macros take three times as long to compile with optimisation.
$(OUT)/obj/tests/unit/%.o: private EXTRA_CFLAGS += -O0
$(OUT)/tests/unit/%: private EXTRA_LIBS += -lcriterion
$(OUT)/tests/unit/%: $(OUT)/obj/tests/unit/%.o $(TESTED)
	$(LINK)

$(OUT)/tests/threads/%: $(OUT)/obj/tests/threads/%.o $(call objects,tests/support) $(LIBRARY)
	$(LINK)

$(OUT)/tests/fuzz/%: private EXTRA_LIBS += -fsanitize=fuzzer
$(OUT)/tests/fuzz/%: $(OUT)/obj/tests/fuzz/%.o $(TESTED)
	$(LINK)

# Workloads are what gets recorded: the same in every variant, with symbols and frame pointers whatever CFLAGS says.
WORKLOAD_CFLAGS := -std=gnu11 -pthread -D_GNU_SOURCE -Isrc -O1 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls
$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h) mk/test.mk
	@mkdir -p $(@D)
	$(call say,CC)$(CC) $(WORKLOAD_CFLAGS) $(WARNINGS) $(if $(WERROR),-Werror) -o $@ $< -ldl

workloads: $(WORKLOADS)

# Builds the given paths in a variant.
build_in = $(MAKE) $(PARALLEL) VARIANT=$(1) nothing $(addprefix $(BUILD)/$(1)/,$(2))
nothing:
	@:

test-unit: ## unit tests, under ASan and UBSan
	+@$(call build_in,asan,$(UNIT_TESTS))
	@scripts/run-tests unit $(RESULTS)/$@ $(UNIT_TESTS:%=$(BUILD)/asan/%)

test-threads: ## threaded tests, under TSan
	+@$(call build_in,tsan,$(THREAD_TESTS))
	@scripts/run-tests plain $(RESULTS)/$@ $(THREAD_TESTS:%=$(BUILD)/tsan/%)

test-fuzz: ## a short, seeded run of each fuzzer (FUZZ_RUNS, FUZZ_SEED)
	+@$(call build_in,fuzz,$(FUZZERS))
	@FUZZ_RUNS=$(FUZZ_RUNS) FUZZ_SEED=$(FUZZ_SEED) scripts/run-tests fuzz $(RESULTS)/$@ $(FUZZERS:%=$(BUILD)/fuzz/%)

PYTEST = $(PYTHON) -m pytest -n $(JOBS) --junitxml=$(RESULTS)/$@/pytest.xml $(if $(ONLY),-k $(call quote,$(ONLY))) \
	$(PYTEST_ARGS)
WITH_RECORDINGS = $(if $(RECORDINGS),FASTREC_RECORDINGS=$(call quote,$(RECORDINGS)))

test-e2e: ## end-to-end tests, against the kernel and perf (RECORDINGS=FOLDER adds its files)
	@$(MAKE) $(PARALLEL) all workloads
	FASTREC_BUILD=$(BUILD) $(WITH_RECORDINGS) $(PYTEST) tests/e2e

test-e2e-asan: ## the same, with the programs under ASan and UBSan
	@$(MAKE) $(PARALLEL) all workloads
	+@$(call build_in,asan,$(TOOLS))
	FASTREC_BUILD=$(BUILD) FASTREC_VARIANT=asan $(WITH_RECORDINGS) $(PYTEST) tests/e2e

test: ## install missing packages, then run every test
	@scripts/install-packages build perf test
	+@MAKE='$(MAKE)' scripts/run-targets $(RESULTS) $(TEST_TARGETS)

.PHONY: workloads nothing test test-unit test-threads test-fuzz test-e2e test-e2e-asan
