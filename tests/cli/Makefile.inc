# The command-line tests, which drive the built binary.

EXTRA_DIST += .ci .clang-format .clang-tidy .flake8 examples/jobs.c scripts
EXTRA_DIST += tests/cli tests/conftest.py tests/guest tests/harness tests/pytest.ini tests/slow

# For example: make check-cli PYTEST_FLAGS='-k stack'
PYTEST_FLAGS = -q $(PYTEST_PARALLEL)

check-local: check-cli
check-programs: $(check_PROGRAMS)
.PHONY: check-cli check-programs
check-cli: all
if RUN_PYTEST
	TAPLINE='$(abs_builddir)/tapline' PYTHONDONTWRITEBYTECODE=1 \
		$(PYTEST) $(PYTEST_FLAGS) '$(abs_srcdir)/tests/cli'
else
	@echo 'SKIP: tests/cli needs python3-pytest and a native build'; test "$$CI" != true
endif

dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -rf {} +
