# The README's two commands on a fresh system of another Debian release, with that release's compiler, libraries and perf.
# Outside CI. `make clean` makes it fresh again.

DEBIAN_RELEASE ?= trixie
IN_DEBIAN = scripts/run-in-debian $(DEBIAN_RELEASE) $(BUILD)/debian-$(DEBIAN_RELEASE)

test-debian: ## make demo and make test, on the last commit in a fresh Debian 13 (root; DEBIAN_RELEASE)
	@scripts/install-packages debian
	$(IN_DEBIAN) make demo
	$(IN_DEBIAN) make test

.PHONY: test-debian
