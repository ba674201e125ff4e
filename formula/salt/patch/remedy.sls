# The state reads the "saltern" pillar key itself, so that no value passes through a template.
patch-remedy:
  saltern.remedied
