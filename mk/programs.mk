# Each folder of tools/ with a main.c is a program. All of it but main() also goes into an archive, for the tests.

TOOLS := $(patsubst tools/%/main.c,%,$(wildcard tools/*/main.c))
PROGRAMS += $(TOOLS:%=$(OUT)/%)

define tool_rules
$(OUT)/$(1): $(call objects,tools/$(1)) $(LIBRARY)
	$$(LINK)

$(OUT)/tool-$(1).a: $(filter-out %/$(1)/main.o,$(call objects,tools/$(1))) $(LINK_STAMP)
	$$(ARCHIVE)
endef
$(foreach tool,fastrec fastread,$(eval $(call tool_rules,$(tool))))

tools: $(TOOLS:%=$(OUT)/%)

setup: ## install the packages that the build needs
	@scripts/install-packages build

demo: ## install missing packages, record, rotate once, show a report and draw a flame graph
	@scripts/install-packages build perf
	@$(MAKE) -s $(PARALLEL) tools
	@scripts/demo $(OUT)/fastrec $(BUILD)/demo

.PHONY: tools setup demo
