# `make test-deploy` and `make test-image`. docs/deploy.md says what they run and what they only validate.
