# `make bench BENCH_FLAGS='print --events 100000'` measures one row. See docs/performance.md.
bench: all
	/usr/bin/python3 -B $(srcdir)/bench/speed.py --tapline tapline$(EXEEXT) $(BENCH_FLAGS)
.PHONY: bench

EXTRA_DIST += bench/hits.c bench/in_guest.py bench/measure.py bench/queries.py bench/speed.py
EXTRA_DIST += bench/streams.py
EXTRA_DIST += bench/hit-cost.c bench/hit_cost.py
EXTRA_DIST += bench/bpftrace_peer.py bench/pressure.py bench/threads.c
EXTRA_DIST += bench/kernel-variables
EXTRA_DIST += bench/errors.c bench/origins bench/origins.tsv
