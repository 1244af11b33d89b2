# make lab [SUITE=bookworm|trixie|sid] [KVM=1] [COMMAND=...]; docs/lab.md has the rest.
.PHONY: lab lab-packages lab-programs lab-campaign test-gate test-doctor test-kvm lab-nfs lab-bench

# make passes the variables on in the environment. The two commands go as typed, with any $ in them.
lab: export LAB_COMMAND := $(or $(value COMMAND),$(if $(KVM),make demo,make demo && make test))
lab: export LAB_PREPARE := $(value PREPARE)
unexport COMMAND PREPARE
lab:
	@$(call install-packages,lab $(if $(KVM),lab-kvm))
	@PREPARE="$$LAB_PREPARE" mk/lab/lab.sh "$$LAB_COMMAND"

# For the lab's own use, in its root.
lab-packages:
	@$(call install-packages,run build $(if $(BARE),,test lab-root) $(if $(KVM),lab-machine))

lab-programs: all build/tests/tampering-helper build/tests/meddler.so

# The tests that depend most on the versions of libvirt and QEMU: the gate's and the lifecycle's.
test-gate: deps
	@$(MAKE) -j$(JOBS) lab-programs build/tests/orphaned-cell
	$(PYTEST) --numprocesses 2 -m "not slow" $(addprefix tests/e2e/test_,seal.py audit.py endings.py)

# For Debian 13, whose libvirt and QEMU the faults need.
test-doctor: all
	@$(call install-packages,test.firmware)
	$(PYTEST) tests/lab/doctor.py

# For an ordinary user with KVM, AppArmor and libvirt's system daemon, as in the lab's machine.
test-kvm: lab-programs
	$(PYTEST) tests/lab/kvm.py tests/lab/cgroups.py $(if $(ONLY),-k '$(ONLY)')

# A home on real NFS. The machine is the server, and two clients are namespaces in it.
lab-nfs:
	@$(MAKE) lab KVM=1 PREPARE='mk/install-packages.sh mk/packages/lab-nfs' \
		COMMAND='sudo $(PYTEST) --verbose --verbose tests/lab/nfs.py'

# Start-up under KVM. Only the ratios mean anything there.
lab-bench:
	@$(MAKE) lab KVM=1 PREPARE='mk/install-packages.sh mk/packages/lab-bench && make build/tests/bare-init' \
		COMMAND='ROUNDS=3 $(PYTHON) -B tests/bench/bench.py warm standby cold idle'

# Bare roots are new, so sid is today's.
lab-campaign:
	@$(MAKE) lab SUITE=trixie BARE=1 COMMAND='make demo && make test-full' \
		COPY="$(wildcard /etc/npmrc /etc/pip.conf)"
	@$(MAKE) lab SUITE=trixie COMMAND='make test-doctor'
	@$(MAKE) lab SUITE=trixie KVM=1 COMMAND='make demo && make test-kvm'
	@$(MAKE) lab-nfs
	@$(MAKE) lab SUITE=sid BARE=1 COMMAND='make test-gate'
