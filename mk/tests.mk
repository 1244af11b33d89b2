# Programs that only tests use. None is installed, and voidseal knows of none of them.
TEST_PROGRAMS += $(addprefix build/tests/,conformance tampering-helper meddler.so)

build/sanitized/core.a: $(addprefix build/sanitized/backends/libvirt/helper/,domain_xml.o definition.o)

build/tests/conformance: build/sanitized/tests/support/conformance.o build/sanitized/core.a
	@$(LINK_SANITIZED)

build/tests/tampering-helper: build/obj/tests/support/tampering_helper.o $(HELPER_OBJECTS)
	@$(LINK) $(HELPER_LIBS) -Wl,--wrap=virDomainCreateXML,--wrap=virDomainGetXMLDesc

build/tests/meddler.so: tests/support/meddler.c
	@mkdir -p $(@D) && $(CC) $(BASE_CFLAGS) $(CFLAGS) -shared -fPIC -o $@ $<

TEST_PROGRAMS += build/tests/bare-init
build/tests/bare-init: $(call objects,tests/bench/bare_init.c guest/init/processors.c \
		guest/init/failure.c guest/wire/io.c)
	@$(LINK) -static -s

TEST_PROGRAMS += build/tests/program-32
build/tests/program-32: tests/support/program_32.c
	@mkdir -p $(@D) && $(CC) -m32 -O1 -static -nostdlib -fno-pie -fno-stack-protector -e begin -o $@ $<

TEST_PROGRAMS += build/tests/injector
build/tests/injector: build/obj/tests/support/injector.o
	@$(LINK) -lseccomp

TEST_PROGRAMS += build/tests/orphaned-cell
build/tests/orphaned-cell: build/sanitized/tests/support/orphaned_cell.o build/sanitized/core.a
	@$(LINK_SANITIZED)

TEST_PROGRAMS += build/tests/faulty-voidseal
build/tests/faulty-voidseal: $(call objects,tests/support/faulty_backend.c engine/cli/main.c) build/core.a
	@$(LINK) -pie $(CORE_LIBS) -Wl,--wrap=vs_backend_find,--wrap=vs_link_new

TEST_PROGRAMS += build/tests/embedder
build/tests/embedder: build/sanitized/tests/support/embedder.o build/sanitized/core.a
	@$(LINK_SANITIZED)

build/tests/test_sha1: build/sanitized/guest/init/sha1.o
