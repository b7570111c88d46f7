"""Debian kernels under QEMU, with this tree's tapline inside: the library behind scripts/vm and the guest tests."""
