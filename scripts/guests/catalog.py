"""The guests, and what differs among them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str  # Debian's name
    triplet: str
    qemu: tuple[str, ...]
    console: str

    @property
    def native(self) -> bool:
        return self.name == "amd64"

    @property
    def tool_prefix(self) -> str:
        return "" if self.native else f"{self.triplet}-"


@dataclass(frozen=True)
class Guest:
    name: str
    architecture: Architecture
    # Debian retires point releases, so the release is whichever this package depends on today.
    debug_metapackage: str
    # The modules whose debuginfo is always unpacked. All of it would take 1.5 GB or more a guest.
    debug_modules: tuple[str, ...] = ("loop",)
    # Debian's suite that has the kernel, if the host's release does not.
    suite: str | None = None


AMD64 = Architecture("amd64", "x86_64-linux-gnu", ("qemu-system-x86_64", "-cpu", "max"), "ttyS0")
ARMHF = Architecture("armhf", "arm-linux-gnueabihf", ("qemu-system-arm", "-M", "virt,highmem=off"), "ttyAMA0")
ARM64 = Architecture(
    "arm64", "aarch64-linux-gnu", ("qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57"), "ttyAMA0"
)

GUESTS = {
    guest.name: guest
    for guest in (
        Guest("x86-6.1", AMD64, "linux-image-cloud-amd64-dbg"),
        Guest("x86-6.12", AMD64, "linux-image-6.12-cloud-amd64-dbg"),
        Guest("arm-6.1", ARMHF, "linux-image-armmp-dbg", ("loop", "drm")),
        Guest("arm64-6.1", ARM64, "linux-image-cloud-arm64-dbg"),
        Guest("x86-5.10", AMD64, "linux-image-cloud-amd64-dbg", suite="bullseye"),
        Guest("x86-newest", AMD64, "linux-image-cloud-amd64-dbg", suite="trixie-backports"),
    )
}
