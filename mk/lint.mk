# The linters. FILES='a.c folder' narrows those that read C to some files.

LINT_TARGETS += lint-format lint-layers lint-gcc lint-clang lint-tidy lint-minimal lint-musl lint-arm64 \
	lint-shell lint-python lint-checks

FILES := src tools bench tests
LINT_FILES := $(sort $(shell find $(FILES) -name '*.[ch]' 2>/dev/null))
LINT_SOURCES := $(filter $(SOURCES),$(LINT_FILES))
LINT_PRODUCT := $(filter-out tests/%,$(LINT_SOURCES))
LINT_OUT := $(BUILD)/lint
LINT_FLAGS := $(ALL_CPPFLAGS) -std=gnu11 -O2 $(WARNINGS) -Werror

# Other C libraries and architectures borrow the headers of our libraries and of the kernel, and nothing of glibc's.
$(LINT_OUT)/include: scripts/link-headers
	@scripts/link-headers $@

check_gcc = gcc -fsyntax-only $(LINT_FLAGS) $<
check_clang = $(CLANG) -fsyntax-only $(LINT_FLAGS) $<
check_tidy = scripts/tidy $< -- $(filter-out -O2 -Werror,$(LINT_FLAGS))
# musl's ioctl() takes an int, and the kernel's request numbers are unsigned.
check_musl = musl-gcc -fsyntax-only $(LINT_FLAGS) -Wno-sign-conversion -idirafter $(LINT_OUT)/include $<
check_arm64 = aarch64-linux-gnu-gcc -c -o /dev/null $(LINT_FLAGS) -O0 -idirafter $(LINT_OUT)/include $<

# A file that passed is checked again when it, a header that it includes or a setting changes.
$(LINT_OUT)/flags.stamp: FORCE
	$(call stamp,$(CLANG) $(LINT_FLAGS) $(shell cat mk/lint.mk scripts/tidy $$(find . -name .clang-tidy) | cksum))

define lint_rules
$(LINT_OUT)/$(1)/%.ok: %.c $(LINT_OUT)/flags.stamp | $(LINT_OUT)/include
	@mkdir -p $$(@D)
	@$$(check_$(1))
	@$$(CC) $$(ALL_CPPFLAGS) -MM -MP -MT $$@ -MF $$(@:.ok=.d) $$< && touch $$@

lint-$(1):
	@$$(MAKE) -s -k $$(PARALLEL) nothing $(2:%.c=$(LINT_OUT)/$(1)/%.ok)

-include $(wildcard $(2:%.c=$(LINT_OUT)/$(1)/%.d))
endef
$(foreach check,gcc clang tidy,$(eval $(call lint_rules,$(check),$(LINT_SOURCES))))
$(foreach check,musl arm64,$(eval $(call lint_rules,$(check),$(LINT_PRODUCT))))

lint-format:
	@clang-format --dry-run --Werror $(LINT_FILES) </dev/null

format: ## lay out the C files
	@clang-format -i $(LINT_FILES)

lint-layers:
	@scripts/check-layers.py $(LINT_FILES)

lint-minimal:
	@$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/minimal WITH_LIBBPF=0 WITH_LIBPFM=0 WITH_LIBCURL=0 CFLAGS=-O0 \
		WERROR=1 tools

# Scripts are known by their first line, wherever they are.
SCRIPT_FOLDERS := $(wildcard .ci scripts packaging completion tools bench tests)
lint-shell:
	@grep -rlIE '^#!.*[/ ](ba)?sh$$|^# shellcheck shell=' $(SCRIPT_FOLDERS) | xargs -r shellcheck -x

# One folder at a time, as a program's modules import each other by their bare names.
PYTHON_FOLDERS = $(sort $(dir $(shell find $(filter-out tests,$(SCRIPT_FOLDERS)) -name '*.py')))
lint-python:
	@status=0; for folder in $(PYTHON_FOLDERS); do \
		$(PYTHON) -m mypy --no-error-summary "$$folder"*.py || status=1; done; exit $$status

# Plants a fault for each check, in a tree of its own, to see that it can fail.
lint-checks:
	$(PYTEST) tests/checks

lint: ## install missing linters, then run them all
	@scripts/install-packages build test lint
	+@MAKE='$(MAKE)' scripts/run-targets $(RESULTS) $(LINT_TARGETS)

lint-c: ## the quick linters and clang-tidy, for FILES='...'
	@$(MAKE) -k lint-format lint-layers lint-gcc lint-clang lint-tidy

.PHONY: lint lint-c format $(LINT_TARGETS)
