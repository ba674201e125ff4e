"""Secrets in what leaves the host."""

import unittest

import support  # noqa: F401  (it puts the formula on the path)

from _saltern.masking import mask


class MaskingTest(unittest.TestCase):
    def test_a_token_in_an_address_is_hidden_but_not_a_name_on_disk(self) -> None:
        line = "Get:1 https://dl.example/Ab3dEf7hIjK1mN0pQ/deb stable /var/lib/Ab3dEf7hIjK1mN0pQ/x"
        hidden = "Get:1 https://dl.example/***/deb stable /var/lib/Ab3dEf7hIjK1mN0pQ/x"
        self.assertEqual(mask(line), hidden)
