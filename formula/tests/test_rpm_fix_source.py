"""Whether a host gets its vendor's fixes, by the ids and addresses that the vendors use."""

import bz2
import gzip
import lzma
import os
import unittest
from typing import Dict, List, Sequence, Tuple

from support import HERE, Root

from _saltern import rpm_fix_source, rpm_updateinfo, rpm_vendors
from _saltern.errors import HostError
from _saltern.model import FixSource
from _saltern.rpm_model import Rpm
from _saltern.rpm_repository import Repository

RHEL = "https://cdn.redhat.com/content/dist/rhel9/$releasever/x86_64"
ROCKY = "https://mirrors.rockylinux.org/mirrorlist?arch=$basearch&repo="
ORACLE = "https://yum$ociregion.$ocidomain/repo/OracleLinux"
SUSE = "https://updates.suse.com/SUSE/Updates"
CDN = "http://cdn.opensuse.org"
BASESYSTEM = "Basesystem_Module_15_SP6_x86_64:SLE-Module-Basesystem15-SP6"
# A repository is written "[-]id url [advisory [package-version ...]]"; - disables it.
STOCK = {
    "rhel 9.4": [
        f"rhel-9-for-x86_64-baseos-rpms {RHEL}/baseos/os RHSA-1",
        f"rhel-9-for-x86_64-appstream-rpms {RHEL}/appstream/os RHSA-1",
        f"-rhel-9-for-x86_64-baseos-debug-rpms {RHEL}/baseos/debug",
    ],
    "rhel 9.2": [
        f"rhel-9-for-x86_64-{part}-eus-rhui-rpms https://rhui/eus/rhel9/9.2/{part} RHSA-1"
        for part in ("baseos", "appstream")
    ],
    "rhel 8.10": [
        f"rhel-8-{part}-rhui-rpms https://rhui.REGION.aws.ce.redhat.com/rhel8/8.10/{part} RHSA-1"
        for part in ("baseos", "appstream")
    ],
    "rhel 7.9": ["rhel-7-server-rpms https://cdn.redhat.com/7/$releasever/os RHSA-1"],
    "rocky 10.0": [f"baseos {ROCKY}BaseOS-$releasever", f"appstream {ROCKY}AppStream-$releasever"],
    "almalinux 10.1": [
        f"{part} http://10.0.0.5/almalinux/10/{part} ALSA-1" for part in ("baseos", "appstream")
    ],
    "ol 9.4": [
        f"ol9_baseos_latest {ORACLE}/OL9/baseos/latest/$basearch/ ELSA-1",
        f"ol9_appstream {ORACLE}/OL9/appstream/$basearch/ ELSA-1",
        f"-ol9_UEKR7 {ORACLE}/OL9/UEKR7/$basearch/",
    ],
    "ol 7.9": [f"ol7_latest {ORACLE}/OL7/latest/$basearch/ ELSA-1"],
    "centos 9": [
        f"{part} https://mirrors.centos.org/metalink?repo=centos-{part}-$stream"
        for part in ("baseos", "appstream")
    ],
    "fedora 42": ["updates https://mirrors.fedoraproject.org/metalink?repo=updates FEDORA-2026-1"],
    "amzn 2": ["amzn2-core $awsproto://$amazonlinux.$awsregion.$awsdomain/mirror.list ALAS2-1"],
    "amzn 2023": ["amazonlinux https://cdn.amazonlinux.com/al2023/$releasever/mirror.list ALAS-1"],
    "cloudlinux 8.10": ["cloudlinux-x86_64-server-8"],
    "cloudlinux 9.4": [
        f"almalinux-{part} https://mirrors.almalinux.org/mirrorlist/$releasever/{part} ALSA-1"
        for part in ("baseos", "appstream")
    ],
    "sles 12.5": [f"SUSE_Linux_Enterprise_Server_12_SP5_x86_64:SLES12-SP5-Updates {SUSE} SUSE-1"],
    "sles 15.6": [
        f"{BASESYSTEM}-Pool https://updates.suse.com/SUSE/Products",
        f"{BASESYSTEM}-Updates {SUSE}/SLE-Module-Basesystem/15-SP6/x86_64/update/ SUSE-1",
        f"-{BASESYSTEM}-Debuginfo-Pool {SUSE}",
        f"-{BASESYSTEM}-Debuginfo-Updates {SUSE}",
        "-SLES15-SP6-15.6-0 cd:/?devices=/dev/sr0",
    ],
    "sles_sap 15.5": [
        "susemanager:sle-module-basesystem15-sp5-updates-x86_64-sap https://m/ SUSE-1"
    ],
    "sles 16.0": [
        "SUSE_Linux_Enterprise_Server_16.0_x86_64:SLE-Product-SLES-16.0 https://m/ SUSE-1"
    ],
    "opensuse-leap 15.6": [
        f"openSUSE:update-{part} {CDN}/update/leap/15.6/{part} openSUSE-1"
        for part in ("oss", "sle", "backports")
    ],
    "opensuse-leap 16.0": [f"openSUSE:repo-oss {CDN}/distribution/leap/16.0/repo/oss/x86_64"],
    "opensuse-tumbleweed 20261201": [f"download.opensuse.org-oss {CDN}/tumbleweed/repo/oss/"],
}
BASEOS = f"baseos {ROCKY}BaseOS-$releasever RLSA-1"
OK, NO_BASEOS = ("ok", ""), ("missing", "baseos")
OTHERS: List[Tuple[str, List[str], Tuple[str, str]]] = [
    ("rocky 9.4", ["epel https://m/epel FEDORA-EPEL-1 glibc-2-1.el9"], NO_BASEOS),
    ("rocky 9.4", ["BaseOS file:///mnt/BaseOS - glibc-2-1.el9"], NO_BASEOS),
    ("rocky 9.4", ["media-baseos file:///media/Rocky/BaseOS RLSA-1 glibc-2-1.el9"], NO_BASEOS),
    ("rocky 9.2", ["baseos https://dl.rockylinux.org/vault/rocky/9.2/BaseOS RLSA-1"], NO_BASEOS),
    ("rocky 9.2", [f"baseos {ROCKY}BaseOS-9.2 RLSA-1 glibc-2-1.el9"], NO_BASEOS),
    ("rocky 9.4", ["site https://m/os RLSA-1 glibc-2-1.el8"], NO_BASEOS),
    ("rocky 9.4", ["crb https://m/crb RLSA-1"], NO_BASEOS),
    ("rocky 9.4", ["kernels https://m/k - kernel-6-1.el9 kernel-6-2.el9"], NO_BASEOS),
    ("rocky 9.4", ["site https://m/os RLSA-1 glibc-2-1.el9_4"], OK),
    ("rocky 9.4", ["site https://m/os - glibc-2-1.el9 glibc-2-2.el9"], OK),
    ("rocky 9.4", [BASEOS, f"-appstream {ROCKY}AppStream"], ("disabled", "appstream")),
    ("rocky 9.4", [BASEOS, "-appstream https://m/", "site https://m/ RLSA-1 gcc-1-1.el9"], OK),
    ("rhel 9.4", [f"rhel-8-for-x86_64-baseos-rpms {RHEL} RHSA-1"], NO_BASEOS),
    ("ol 9.2", [f"ol9_u2_baseos_base {ORACLE}/OL9/2/baseos/base ELSA-1 glibc-2-1.el9"], NO_BASEOS),
    ("centos 7", ["updates http://vault.centos.org/7.9.2009/updates"], ("missing", "updates")),
    (
        "fedora 42",
        ["fedora https://m/ - glibc-2-1.fc42", "-updates https://m/"],
        ("disabled", "updates"),
    ),
    ("amzn 2023", ["amazonlinux https://m/2023.5.20260101/ ALAS-1"], ("missing", "amazonlinux")),
    (
        "opensuse-leap 15.6",
        [f"repo-update {CDN}/update/leap/15.5/oss openSUSE-1"],
        ("missing", "repo-update"),
    ),
    (
        "opensuse-leap 15.6",
        [f"repo-update {CDN}/update/leap/15.6/oss", f"-repo-sle-update {CDN}/update/leap/15.6/sle"],
        ("disabled", "repo-sle-update"),
    ),
    ("opensuse-leap 15.6", STOCK["opensuse-leap 15.6"][1:], ("missing", "repo-update")),
    ("opensuse-leap 15.6", ["site https://m/updates openSUSE-2026-1"], OK),
    ("opensuse-leap 16.0", ["repo-oss hd:/install?device=/dev/sdb"], ("missing", "repo-oss")),
    (
        "opensuse-tumbleweed 1",
        [f"repo-oss {CDN}/history/20260101/tumbleweed/repo/oss"],
        ("missing", "repo-oss"),
    ),
    ("opensuse-tumbleweed 1", ["site https://m/tw - glibc-2-1"], OK),
    (
        "sles 15.6",
        [*STOCK["sles 15.6"], f"Web15-SP6-Pool {SUSE}", f"-Web15-SP6-Updates {SUSE}"],
        ("disabled", "Web15-SP6-Updates"),
    ),
]


class FixSourceTest(unittest.TestCase):
    def judge(self, release: str, lines: List[str], installed: Sequence[str] = ()) -> FixSource:
        root = Root(self)
        repositories, builds = [], []
        for line in lines:
            name, url, advisory, *packages = [*line.split(), "", ""]
            entry = '<data type="updateinfo"><location href="updateinfo.xml"/></data>'
            root.write(f"/{name}/repomd.xml", entry if advisory.strip("-") else "")
            root.write(f"/{name}/updateinfo.xml", f"<u><update><id>{advisory}</id></update></u>")
            index = root.path(f"/{name}/repomd.xml")
            repositories.append(Repository(name.lstrip("-"), name[0] != "-", url, repomd=index))
            for package, _, version in (text.partition("-") for text in packages if text):
                builds.append(Rpm(package, "x86_64", version, name))
        fields: Dict[str, str] = dict(zip(("ID", "VERSION_ID"), release.split()))
        if fields["ID"] == "cloudlinux":
            fields["ID_LIKE"] = "rhel fedora centos"
        return rpm_fix_source.judge(
            rpm_vendors.vendor(fields),
            repositories,
            set(installed),
            lambda names: [build for build in builds if build.name in names],
        )[0]

    def test_every_stock_system_is_ok(self) -> None:
        for release, lines in STOCK.items():
            with self.subTest(release):
                self.assertEqual(self.judge(release, lines, ["glibc", "rsyslog"])[:3], (*OK, False))

    def test_no_stock_system_is_ok_with_its_repositories_disabled(self) -> None:
        for release, lines in STOCK.items():
            with self.subTest(release):
                found = self.judge(release, [f"-{line.lstrip('-')}" for line in lines])
                self.assertEqual((found.state, found.repositories), ("disabled", ()))

    def test_third_parties_media_frozen_releases_and_mirrors(self) -> None:
        for release, lines, expected in OTHERS:
            with self.subTest(lines):
                self.assertEqual(self.judge(release, lines)[:2], expected)

    def test_an_installed_package_needs_the_repository_that_it_came_from(self) -> None:
        self.assertEqual(self.judge("rocky 9.4", [BASEOS], ["httpd"])[:2], ("missing", "appstream"))
        self.assertEqual(
            self.judge("ol 9.4", STOCK["ol 9.4"], ["kernel-uek"])[:2], ("disabled", "UEK")
        )

    def test_extended_support(self) -> None:
        for release, name, extended in (
            ("rhel 7.9", "rhel-7-server-els-rpms", True),
            ("centos 7", "centos7-els", True),
            ("sles 15.4", "LTSS_15_SP4_x86_64:SLE-Product-SLES15-SP4-LTSS-Updates", True),
            ("centos 7", "alt-php-els", False),
        ):
            with self.subTest(name):
                found = self.judge(release, [f"{name} https://m/"])
                self.assertEqual((found.state == "ok", found.extended), (extended, extended))


class UpdateinfoTest(unittest.TestCase):
    TEXT = b"""<updates><update type="security"><id>SA-1</id><pkglist><collection>
        <package name="curl" epoch="1" version="2" release="3" arch="noarch"/>
        </collection></pkglist></update></updates>"""

    def test_each_compression_is_read_and_damage_is_an_error(self) -> None:
        # A zstd frame of one block that is stored as it is.
        size = len(self.TEXT)
        zstd = b"\x28\xb5\x2f\xfd\x00\x50" + (size << 3 | 1).to_bytes(3, "little") + self.TEXT
        with open(os.path.join(HERE, "testdata", "updateinfo.xml.zck"), "rb") as recording:
            zchunk = recording.read()
        files = {
            "zck": zchunk,
            "gz": gzip.compress(self.TEXT),
            "xz": lzma.compress(self.TEXT),
            "bz2": bz2.compress(self.TEXT),
            "zst": zstd,
        }
        for suffix, data in files.items():
            name = os.path.join(Root(self).root, f"updateinfo.xml.{suffix}")
            with self.subTest(suffix), open(name, "wb", buffering=0) as file:
                file.write(data)
                [advisory] = rpm_updateinfo.advisories(name, {"curl"})
                self.assertEqual((advisory.name, advisory.fix.version), ("SA-1", "1:2-3"))
                file.truncate(len(data) // 2)
                with self.assertRaisesRegex(HostError, "Cannot read the advisories"):
                    rpm_updateinfo.advisories(name, {"curl"})
