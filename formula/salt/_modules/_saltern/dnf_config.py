"""The configuration of dnf and yum: how to override it, and which setting hides a build."""

import glob
import os
import re
from fnmatch import fnmatchcase
from typing import Dict, List, Sequence

from .host import Host
from .rpm_model import Rpm

Section = Dict[str, str]
_REPOSITORY_FOLDERS = (
    "/etc/yum.repos.d /etc/yum/repos.d /etc/distro.repos.d /usr/share/dnf5/repos.d"
)
_OVERRIDES = ("/usr/share/dnf5/repos.override.d/*.repo", "/etc/dnf/repos.override.d/*.repo")


def settings(*values: str) -> List[str]:
    """Return the options that override settings."""
    return [f"--setopt={value}" for value in values]


class Config:
    """The main section, each repository's, the version locks and the module streams."""

    def __init__(self, host: Host, main_files: Sequence[str]) -> None:
        self._host = host
        self._mains = {
            name: _sections(host.read(name)).get("main", {}) for name in self._find(*main_files)
        }
        self.main = {key: value for main in self._mains.values() for key, value in main.items()}
        folders = _words(self.main.get("reposdir", _REPOSITORY_FOLDERS))
        self._repositories: Dict[str, Section] = {}
        for name in self._find(*main_files, *(f"{folder}/*.repo" for folder in folders)):
            for title, section in _sections(host.read(name)).items():
                self._repositories.setdefault(title, section)
        self._overrides = [
            entry
            for name in self._find(*_OVERRIDES)
            for entry in _sections(host.read(name)).items()
        ]

    def repository(self, name: str) -> Section:
        """Return a repository's settings."""
        section = dict(self._repositories.get(name, {}))
        for pattern, override in self._overrides:
            section.update(override if fnmatchcase(name, pattern) else {})
        return section

    def release(self) -> str:
        """Return the release that an administrator has set in place of the installed one."""
        files = ("/etc/dnf/vars/releasever", "/etc/yum/vars/releasever")
        values = [*(self._host.read(name).strip() for name in files), self.main.get("releasever")]
        return next(filter(None, values), "")

    def excluding_file(self, build: Rpm) -> str:
        """Return the file whose main section filters a build out, if one does."""
        return next((name for name, main in self._mains.items() if excludes(main, build)), "")

    def vendor_file(self) -> str:
        """Return the file that forbids a change of vendor, if one does."""
        for name, main in self._mains.items():
            if is_off(main.get("allow_vendor_change", "")):
                return name
        return ""

    def streams(self) -> Dict[str, Section]:
        """Return what the administrator has chosen for each module."""
        texts = map(self._host.read, self._find("/etc/dnf/modules.d/*.module"))
        return {name: section for text in texts for name, section in _sections(text).items()}

    def lock_list(self, plugin_file: str) -> str:
        """Return the file that the versionlock plugin keeps its locks in, if it is on."""
        main = _sections(self._host.read(plugin_file)).get("main", {})
        off = is_off(main.get("enabled", "1"))
        return "" if off else main.get("locklist", "").replace("file://", "")

    def _find(self, *patterns: str) -> List[str]:
        root = glob.escape(self._host.root)
        found = (sorted(glob.glob(os.path.join(root, p.lstrip("/")))) for p in patterns)
        return ["/" + os.path.relpath(name, self._host.root) for names in found for name in names]


def is_off(value: str) -> bool:
    """Report whether a setting is a plain no."""
    return value.lower() in ("0", "no", "false", "off")


def excludes(section: Section, build: Rpm) -> bool:
    """Report whether a section's exclusions or inclusions filter a build out."""
    excluded = _words(f"{section.get('exclude', '')} {section.get('excludepkgs', '')}")
    included = _words(section.get("includepkgs", ""))
    return _is_named(build, excluded) or bool(included and not _is_named(build, included))


def locked_names(text: str) -> List[str]:
    """Return globs for the names in the versionlock plugin's list, or in dnf 5's."""
    if re.search(r"^version *=|^\[\[packages", text, re.MULTILINE):
        return re.findall(r"""^\s*name *= *["'](.+)["']""", text, re.MULTILINE)
    entries = re.findall(r"^[! ]*(?:\d+:)?([^#\s]+)", text, re.MULTILINE)
    # What follows the name is -version-release, or less of it.
    return [re.sub(r"(-[\d*][^-]*){1,2}$", "", entry) for entry in entries]


def _is_named(build: Rpm, patterns: List[str]) -> bool:
    epoch, _, plain = build.version.rpartition(":")
    full = f"{epoch or 0}:{plain}"
    versions = (plain, full, plain.partition("-")[0], full.partition("-")[0])
    forms = [build.name, *(f"{build.name}-{version}" for version in versions)]
    forms += [f"{form}.{build.arch}" for form in forms]
    forms.append(f"{epoch or 0}:{build.name}-{plain}.{build.arch}")
    return any(fnmatchcase(form, pattern) for pattern in patterns for form in forms)


def _words(value: str) -> List[str]:
    return value.replace(",", " ").split()


def _sections(text: str) -> Dict[str, Section]:
    """Parse an ini file as leniently as the tools do."""
    sections: Dict[str, Section] = {}
    section: Section = {}
    key = ""
    for line in text.splitlines():
        title, setting = re.match(r"\[(.+?)\]", line), re.match(r"(\w+)\s*=(.*)", line)
        if title:
            section, key = sections.setdefault(title.group(1), {}), ""
        elif setting:
            key = setting.group(1)
            section[key] = setting.group(2).strip()
        elif key and re.match(r"\s+[^#;\s]", line):
            section[key] = f"{section[key]} {line.strip()}".strip()
    return sections
