# The tests of JIT names need a later Python than some distributions have. A run that ONLY narrows to others does not.

jit-python:
	@scripts/find-python $(BUILD)

ifneq ($(if $(ONLY),$(findstring jit,$(ONLY))$(findstring python,$(ONLY)),all),)
test-e2e test-e2e-asan: jit-python
endif

.PHONY: jit-python
