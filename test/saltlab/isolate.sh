# The first process of a run's namespaces. Its arguments are the command to run.
mount -t proc proc /proc
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/saltlab
ip link set lo up

# Salt looks up the host's name at every start; keep that away from DNS.
echo saltlab >/proc/sys/kernel/hostname
printf '127.0.0.1 localhost saltlab\n::1 localhost\n' >/run/saltlab/hosts
printf 'passwd: files\ngroup: files\nhosts: files\n' >/run/saltlab/nsswitch.conf
mount --bind /run/saltlab/hosts /etc/hosts
mount --bind /run/saltlab/nsswitch.conf /etc/nsswitch.conf

# No exec: this shell stays to reap orphans, and its exit ends every process.
"$@"
exit $?
