# The helper that first reads an image's JSON documents.
PROGRAMS += build/libexec/voidseal-excerpt

build/libexec/voidseal-excerpt: build/obj/host/oci/helper/main.o build/core.a
	@$(LINK) -pie -lglib-2.0 -ljansson
