# Apply with sync_mods=modules,states: Salt then delivers the modules before it runs this.
patch-setup:
  saltern.ready
