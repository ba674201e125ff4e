"""Kernels that apt does not offer for want of a metapackage, against real apt."""

from apt_root import AptRoot
from apt_systems import archive, stock
from support import HostTest
from test_apt_withheld import withheld

OLD, NEW = "6.1.0-9-cloud-amd64", "6.1.0-18-cloud-amd64"
META = "linux-image-cloud-amd64"


def boot(host: AptRoot, release: str, version: str, source: str = "linux-signed") -> None:
    host.install(f"linux-image-{release}", version, Source=source)
    host.write("/proc/sys/kernel/osrelease", release + "\n")


def offer(host: AptRoot, release: str, version: str, suite: str, *metapackages: str) -> None:
    host.publish(f"linux-image-{release}", version, suite)
    for name in metapackages:
        host.publish(name, version, suite, Depends=f"linux-image-{release} (= {version})")
    host.update()


class MetapackageTest(HostTest):
    def debian(self) -> AptRoot:
        backports = archive("Debian Backports", "oldstable-backports", "bookworm-backports")
        host = stock(self, "Debian 12", {"backports": {**backports, "NotAutomatic": "yes"}})
        offer(host, NEW, "6.1.76-1", "bookworm-security", META)
        offer(host, "6.1.0-20-amd64", "6.1.85-1", "bookworm-security", "linux-image-amd64")
        offer(host, "6.12.9+bpo-cloud-amd64", "6.12.9-1", "backports", META)
        return host

    def test_the_missed_kernel_is_withheld_and_never_installed(self) -> None:
        host = self.debian()
        boot(host, OLD, "6.1.27-1")
        self.assertEqual(
            withheld(host), {f"linux-image-{OLD}": ("6.1.76-1", "yes", "metapackage", META)}
        )
        before = host.versions()
        result = host.apply(mode="full")
        self.assertEqual(host.versions(), before)
        self.assertEqual(
            result["saltern"]["left"], [{"package": f"linux-image-{OLD}", "why": "held"}]
        )

        host.sh("apt-get", "--yes", "install", META)
        self.assertEqual(withheld(host), {})

    def test_a_point_release_keeps_the_security_of_what_it_supersedes(self) -> None:
        host = self.debian()
        offer(host, "6.1.0-19-cloud-amd64", "6.1.82-1", "bookworm", META)
        for release, version, security in ((OLD, "6.1.27-1", "yes"), (NEW, "6.1.76-1", "unknown")):
            boot(host, release, version)
            self.assertEqual(
                withheld(host),
                {f"linux-image-{release}": ("6.1.82-1", security, "metapackage", META)},
            )

    def test_an_unsigned_kernel_and_another_flavours_metapackage(self) -> None:
        host = self.debian()
        host.sh("apt-get", "--yes", "install", "linux-image-amd64")
        host.install(f"linux-image-{OLD}-unsigned", "6.1.27-1", Source="linux")
        host.write("/proc/sys/kernel/osrelease", OLD + "\n")
        self.assertEqual(list(withheld(host)), [f"linux-image-{OLD}-unsigned"])

    def test_with_the_metapackage_it_is_an_ordinary_update(self) -> None:
        host = self.debian()
        boot(host, OLD, "6.1.27-1")
        host.install(META, "6.1.27-1", Depends=f"linux-image-{OLD}")
        states = {update["key"]: update["state"] for update in host.status()["packages"]}
        self.assertEqual(states, {META: "installable"})

    def test_a_current_kernel_misses_nothing(self) -> None:
        host = self.debian()
        boot(host, NEW, "6.1.76-1")
        host.install(f"linux-image-{OLD}", "6.1.27-1")
        offer(host, "6.1.0-19-cloud-amd64", "6.1.82-1", "bookworm-security")  # not yet released
        self.assertEqual(withheld(host), {})

    def test_a_container_has_no_kernel_of_its_own(self) -> None:
        host = self.debian()
        boot(host, OLD, "6.1.27-1")
        host.write("/run/systemd/container", "lxc\n")
        self.assertEqual(withheld(host), {})

    def test_other_kernels_are_not_judged_by_the_vendors(self) -> None:
        for release, source in (
            ("6.1.0-9-site", "linux"),
            ("6.1.0-cloud-amd64", "linux-upstream"),
            ("6.1.0-1-cloud-amd64", "linux-6.1.0-1-cloud-amd64"),
            ("6.12.5+bpo-cloud-amd64", "linux"),
        ):
            with self.subTest(release):
                host = self.debian()
                host.install("linux-image-6.1.0-1-amd64", "6.1.4-1")
                boot(host, release, "1", source)
                self.assertEqual(withheld(host), {})

    def test_each_ubuntu_series_has_its_own_metapackages(self) -> None:
        host = stock(self, "Ubuntu")
        virtual, hwe = "linux-image-virtual", "linux-image-generic-hwe-22.04"
        offer(host, "5.15.0-94-generic", "5.15.0-94.104", "jammy-security", virtual)
        others = (f"{virtual}-hwe-22.04", f"{hwe}-edge")
        offer(host, "6.8.0-47-generic", "6.8.0-47.47", "jammy-updates", *others, hwe)
        host.sh("apt-get", "--yes", "install", virtual)
        host.write("/proc/sys/kernel/osrelease", "5.15.0-94-generic\n")
        self.assertEqual(withheld(host), {})

        boot(host, "6.8.0-45-generic", "6.8.0-45.45")
        self.assertEqual(
            withheld(host),
            {"linux-image-6.8.0-45-generic": ("6.8.0-47.47", "no", "metapackage", hwe)},
        )

    def test_a_series_that_was_left_behind_is_followed_by_the_next(self) -> None:
        host, hwe = stock(self, "Ubuntu"), "linux-image-generic-hwe-22.04"
        offer(host, "5.15.0-94-generic", "5.15.0-94.104", "jammy-security", "linux-image-generic")
        offer(host, "6.2.0-39-generic", "6.2.0-39.40", "jammy-security")
        offer(host, "6.8.0-47-generic", "6.8.0-47.47", "jammy-security", hwe)
        offer(host, "6.11.0-9-generic", "6.11.0-9.9", "jammy-updates", f"{hwe}-edge")
        boot(host, "5.15.0-94-generic", "5.15.0-94.104")
        self.assertEqual(withheld(host), {})

        boot(host, "6.2.0-39-generic", "6.2.0-39.40")
        self.assertEqual(
            withheld(host),
            {"linux-image-6.2.0-39-generic": ("6.8.0-47.47", "yes", "metapackage", hwe)},
        )
