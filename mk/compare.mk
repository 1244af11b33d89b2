# The helper that compares a screened run's results with its inputs.
COMPARE_LIBS := -lcsv -lyajl -lm
PROGRAMS += build/libexec/voidseal-compare

build/libexec/voidseal-compare: $(call objects,$(wildcard host/screen/compare/*.c)) build/core.a
	@$(LINK) -pie $(CORE_LIBS) $(COMPARE_LIBS)

TEST_PROGRAMS += build/tests/screener
build/tests/screener: build/obj/tests/support/screener.o build/core.a
	@$(LINK) -pie $(CORE_LIBS)
