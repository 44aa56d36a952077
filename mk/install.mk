# Installing and packaging.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBEXECDIR ?= $(PREFIX)/libexec
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/fastrec
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
UNITDIR ?= $(PREFIX)/lib/systemd/system
INSTALL ?= install

$(OUT)/fastrec.service: packaging/fastrec.service.in FORCE
	@mkdir -p $(@D)
	@rm -f $@ && sed -e 's|@BINDIR@|$(BINDIR)|g' -e 's|@LIBEXECDIR@|$(LIBEXECDIR)|g' $< >$@

# All that is installed: $(1) is called with a mode, files and their folder.
define each_group
$(call $(1),755,$(TOOLS:%=$(OUT)/%),$(BINDIR))
$(call $(1),755,packaging/drop-admin,$(LIBEXECDIR)/fastrec)
$(call $(1),644,$(OUT)/fastrec.service,$(UNITDIR))
$(call $(1),644,$(wildcard man/*.1),$(MANDIR)/man1)
$(call $(1),644,$(wildcard completion/*),$(COMPLETIONDIR))
$(call $(1),644,$(wildcard README.md CHANGELOG.md CONTRIBUTING.md),$(DOCDIR))
$(call $(1),644,$(wildcard docs/*.*),$(DOCDIR)/docs)
endef
install_group = $(if $(2),$(INSTALL) -D -m $(1) -t '$(DESTDIR)$(3)' $(2))
remove_group = $(if $(2),rm -f $(foreach file,$(notdir $(2)),'$(DESTDIR)$(3)/$(file)'))

install: tools $(OUT)/fastrec.service ## install under PREFIX (/usr/local), staged in DESTDIR
	$(call each_group,install_group)

uninstall: ## remove what `make install` put there
	$(call each_group,remove_group)
	@rmdir '$(DESTDIR)$(DOCDIR)/docs' '$(DESTDIR)$(DOCDIR)' '$(DESTDIR)$(LIBEXECDIR)/fastrec' 2>/dev/null || true

dist: ## pack the last commit as build/fastrec-VERSION.tar.gz
	@mkdir -p $(BUILD)
	git archive --prefix=fastrec-$(VERSION)/ -o $(BUILD)/fastrec-$(VERSION).tar.gz HEAD

deb: ## make a Debian package in build/
	@rm -rf $(BUILD)/deb
	@$(MAKE) -s $(PARALLEL) install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/fastrec
	@packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

.PHONY: install uninstall dist deb
