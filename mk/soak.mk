# SOAK_ARGS='--rotations N --processes N --kills N' changes the length. Outside CI; it needs root.

soak: ## 2,000 rotations and 100,000 short processes, watching memory and descriptors; then 200 kills
	@scripts/install-packages build perf test
	@$(MAKE) -s $(PARALLEL) tools workloads
	FASTREC_BUILD=$(BUILD) PYTHONPATH=tests/e2e $(PYTHON) tests/soak/soak.py $(SOAK_ARGS)

.PHONY: soak
