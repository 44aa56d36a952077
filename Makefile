# Plain `make` only builds; `make help` lists the other targets. mk/base.mk has the settings and the shared rules,
# and every other file in mk/ adds its own targets.
VERSION := 0.1.0

all:

include mk/base.mk
include $(filter-out mk/base.mk,$(sort $(wildcard mk/*.mk)))

all: $(PROGRAMS) ## build the programs

clean: ## remove all that was built
	rm -rf build bench/ringstress

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.* ## /\1\t/p' $(filter Makefile mk/%,$(MAKEFILE_LIST)) | expand -t 18

.PHONY: all clean help
