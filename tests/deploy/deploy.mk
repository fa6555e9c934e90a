# `make test-deploy`. docs/deploy.md says what it runs and what it only validates.

# The same for every BUILD, as the tests look for them there.
DEPLOY_PACKAGES := kubernetes-server=1.34.3/kube-apiserver kubernetes-helm=4.2.0/helm etcd=3.4.16/etcd \
                   docker-compose=5.5.1/docker-compose
DEPLOY_PROGRAMS := $(foreach program,$(notdir $(DEPLOY_PACKAGES)),build/conda/$(program)/bin/$(program))
DEPLOY_PYTEST = $(SEALED) /usr/bin/python3 -B -m pytest -q $(PYTEST_FLAGS)

$(DEPLOY_PROGRAMS):
	@tools/conda-package $(subst /, ,$(filter %/$(@F),$(DEPLOY_PACKAGES))) build/conda/$(@F)

.PHONY: test-deploy test-deploy-files test-deploy-image
test-deploy:
	@tools/packages install build deb sealed e2e deploy
	+@$(MAKE) --silent -j1 $(DEPLOY_PROGRAMS)
	+@$(MAKE) --silent deb
	@echo "Running the tests of deploy/; each half reports when it ends"
	+@$(MAKE) $(IN_PARALLEL) --keep-going --output-sync test-deploy-image test-deploy-files

test-deploy-files:
	@echo "== The package, the unit and the chart" && $(DEPLOY_PYTEST) tests/deploy --ignore tests/deploy/image

# For another user the tests say why they are skipped.
test-deploy-image:
	@[ "$$(id -u)" -ne 0 ] || tests/deploy/build-image build/image
	@echo "== The image, as the chart and the Compose example run it" && $(DEPLOY_PYTEST) tests/deploy/image
