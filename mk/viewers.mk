# fastrec's files in viewers that `make test` does not install. Each variable is optional:
#   PERFS         paths of other perfs, each of which runs tests/e2e/test_viewers.py
#   ASLR_PERF     the path of a perf that has `inject --aslr`
#   HOTSPOT       the path of hotspot-perfparser
#   SAMPLY        the path of samply
#   SPEEDSCOPE    the folder of npm's speedscope
#   PROFILER_CLI  the path of Firefox Profiler's profiler-cli

VIEWER_TESTS := $(addprefix tests/viewers/test_other_viewers.py::test_, \
	$(if $(ASLR_PERF),aslr) $(if $(HOTSPOT),hotspot hotspot_waits) $(if $(SAMPLY),samply samply_waits))
VIEWER_TESTS += $(addprefix tests/viewers/test_exports.py::test_, \
	$(if $(SPEEDSCOPE),speedscope_pprof speedscope_script) $(if $(PROFILER_CLI),firefox_profiler))
VIEWER_TESTS := $(strip $(VIEWER_TESTS))
VIEWER_BIN := $(abspath $(BUILD)/viewer-bin)

test-viewers: ## our files in other viewers, given their paths (see docs/viewers.md)
	$(if $(PERFS)$(VIEWER_TESTS),,$(error give at least one of PERFS, ASLR_PERF, HOTSPOT, SAMPLY, SPEEDSCOPE and PROFILER_CLI))
	@$(MAKE) $(PARALLEL) all workloads
	@export FASTREC_BUILD=$(BUILD); mkdir -p $(VIEWER_BIN); status=0; \
	for perf in $(abspath $(PERFS)); do \
		"$$perf" --version && ln -sf "$$perf" $(VIEWER_BIN)/perf && \
			PATH="$(VIEWER_BIN):$$PATH" $(PYTEST) tests/e2e/test_viewers.py || status=1; \
	done; \
	$(if $(VIEWER_TESTS),ASLR_PERF=$(abspath $(ASLR_PERF)) HOTSPOT=$(abspath $(HOTSPOT)) SAMPLY=$(abspath $(SAMPLY)) \
		SPEEDSCOPE=$(abspath $(SPEEDSCOPE)) PROFILER_CLI=$(abspath $(PROFILER_CLI)) \
		$(PYTEST) $(VIEWER_TESTS) || status=1;) \
	exit $$status

.PHONY: test-viewers
