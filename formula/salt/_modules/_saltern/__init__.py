"""What Saltern does on a host. It needs only Python 3.6's standard library, not Salt.

The leading underscore keeps Salt's loader from treating this package as a module.
"""

CONTRACT = 4
