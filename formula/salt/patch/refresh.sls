patch-refresh:
  saltern.refreshed
