"""SUSE's Salt 3006 can run on Python 3.6, and no minion has extra packages."""

import ast
import glob
import os
import sys
import unittest
from typing import Set

from support import SALT_ROOT

STANDARD = """abc bz2 contextlib ctypes email.utils errno fcntl fnmatch functools glob gzip hashlib
io itertools json lzma os re shutil signal stat struct subprocess sys tempfile threading time typing
xml.etree zlib base64 tarfile urllib.parse"""


class PortabilityTest(unittest.TestCase):
    def test_the_formula_is_python_36_with_the_standard_library(self) -> None:
        names = glob.glob(os.path.join(SALT_ROOT, "**", "*.py"), recursive=True)
        self.assertTrue(names)
        imported: Set[str] = set()
        for name in names:
            with open(name, "rb") as file:
                if sys.version_info >= (3, 8):
                    tree = ast.parse(file.read(), name, feature_version=(3, 6))
                else:
                    tree = ast.parse(file.read(), name)
            for node in ast.walk(tree):
                if isinstance(node, ast.Import):
                    imported.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    imported.add(str(node.module))
        self.assertEqual(imported - set(STANDARD.split()), {"salt.exceptions"})
