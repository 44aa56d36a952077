# The end-to-end tests in an emulated machine with Debian's kernel, and the tests that would disturb a real one.
#   VM_SUITES  vm (tests/vm), e2e (tests/e2e) or both; or single files of either
#   VM_KERNEL  the Debian package of the kernel; it is unpacked under build/, not installed
# ONLY and PYTEST_ARGS work as they do for test-e2e. Emulated CPUs beyond the host's own slow the guest down, so on a host
# with two, run the suites apart, and give e2e VM_CPUS=2 PYTEST_ARGS='-n 2'. With qemu 10, allow an hour and a half.

VM_SUITES ?= vm e2e
VM_KERNEL ?= linux-image-amd64
VM_CPUS ?= 8
VM_MINUTES ?= 180
VM_IMAGE := $(BUILD)/vm/$(VM_KERNEL)

$(VM_IMAGE)/vmlinuz: tests/vm/fetch-kernel
	tests/vm/fetch-kernel $(VM_KERNEL) $(@D)

$(VM_IMAGE)/initramfs: $(VM_IMAGE)/vmlinuz tests/vm/make-initramfs tests/vm/init
	tests/vm/make-initramfs $(@D)

test-vm: ## end-to-end tests in a qemu guest, with CPU hotplug and modules (slow; VM_SUITES, ONLY)
	@scripts/install-packages build perf test vm
	@$(MAKE) $(PARALLEL) all workloads $(VM_IMAGE)/initramfs
	PYTHON=$(PYTHON) FASTREC_BUILD=$(BUILD) VM_CPUS=$(VM_CPUS) VM_MINUTES=$(VM_MINUTES) VM_SUITES='$(VM_SUITES)' \
		tests/vm/boot $(VM_IMAGE) $(RESULTS)/$@ $(if $(ONLY),-k $(call quote,$(ONLY))) $(PYTEST_ARGS)

test-service: ## the Debian package and its unit, under systemd in a qemu guest
	@$(MAKE) deb
	@$(MAKE) test-vm VM_SUITES=service VM_CPUS=2

test-suspend: ## a recording across a suspend to RAM, in a qemu guest
	@scripts/install-packages build perf test vm
	@$(MAKE) $(PARALLEL) all workloads $(VM_IMAGE)/vmlinuz
	FASTREC_BUILD=$(BUILD) VM_VMLINUZ=$(abspath $(VM_IMAGE)/vmlinuz) $(PYTEST) tests/suspend

.PHONY: test-vm test-service test-suspend
