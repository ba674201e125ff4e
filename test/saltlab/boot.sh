# The first process of a minion's namespaces, started in its throwaway root.
# $1 is the file that holds its boot id and $2 its host name.
mount -t proc proc proc
echo "$2" >proc/sys/kernel/hostname
mount --bind -o ro proc/sys proc/sys
mount --bind -o ro "$1" proc/sys/kernel/random/boot_id
[ ! -e proc/sysrq-trigger ] || mount --bind /dev/null proc/sysrq-trigger
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs run
mkdir -m 1777 run/lock

# Only the harmless devices: no disks.
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/fd /dev/stdin /dev/stdout /dev/stderr dev
mkdir -m 1777 dev/shm
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

# After this no path leads to the real file system.
mkdir run/old
pivot_root . run/old
cd /
umount --lazy /run/old
rmdir /run/old

touch /run/booted
# Waiting for sleep also reaps orphans.
while :; do sleep 3600 || :; done
