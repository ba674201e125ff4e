package saltsim

// Each line is a source package, the role that has it, its upstream version in
// each release, and its binary packages. KERNEL is the release's kernel package.
const (
	// Debian 12, Debian 13, Ubuntu 22.04, Ubuntu 24.04.
	debianSources = `
openssl all 3.0.17,3.5.1,3.0.2,3.0.13 openssl libssl3
curl all 7.88.1,8.14.1,7.81.0,8.5.0 curl libcurl4
linux all 6.1.153,6.12.57,5.15.0.160,6.8.0.87 KERNEL
glibc all 2.36,2.41,2.35,2.39 libc6 libc-bin locales
systemd all 252.39,257.8,249.11,255.4 systemd systemd-sysv libsystemd0 udev
openssh all 1:9.2p1,1:10.0p1,1:8.9p1,1:9.6p1 openssh-server openssh-client
sudo all 1.9.13p3,1.9.16p2,1.9.9,1.9.15p5 sudo
tzdata all 2026b,2026b,2026b,2026b tzdata
python3-defaults all 3.11.2,3.13.5,3.10.6,3.12.3 python3 python3-minimal
vim all 2:9.0.1378,2:9.1.1230,2:8.2.3995,2:9.1.0016 vim vim-common
libxml2 all 2.9.14,2.12.7,2.9.13,2.9.14 libxml2
gnutls28 all 3.7.9,3.8.9,3.7.3,3.8.3 libgnutls30
krb5 all 1.20.1,1.21.3,1.19.2,1.20.1 libkrb5-3 libgssapi-krb5-2
expat all 2.5.0,2.7.1,2.4.7,2.6.1 libexpat1
rsync all 3.2.7,3.4.1,3.2.7,3.2.7 rsync
perl all 5.36.0,5.40.1,5.34.0,5.38.2 perl perl-base
pam all 1.5.2,1.7.0,1.4.0,1.5.3 libpam0g libpam-modules
bind9 all 1:9.18.41,1:9.20.15,1:9.18.39,1:9.18.39 bind9-host bind9-libs
dbus all 1.14.10,1.16.2,1.12.20,1.14.10 dbus
nginx web 1.22.1,1.26.3,1.18.0,1.24.0 nginx nginx-common
php web 8.2.29,8.4.11,8.1.2,8.3.6 php-fpm php-cli
openjdk app 17.0.17,21.0.9,17.0.17,21.0.9 default-jre-headless
nodejs app 18.19.0,20.19.2,12.22.9,18.19.1 nodejs
postgresql db 15.14,17.6,14.19,16.10 postgresql postgresql-client libpq5
redis cache 5:7.0.15,5:8.0.2,5:6.0.16,5:7.0.15 redis-server redis-tools
containerd k8s 1.6.20,1.7.24,1.7.28,1.7.28 containerd
runc k8s 1.1.5,1.1.15,1.3.0,1.3.0 runc
haproxy lb 2.6.12,3.0.11,2.4.29,2.8.15 haproxy
git ci 1:2.39.5,1:2.47.3,1:2.34.1,1:2.43.0 git git-man
postfix mail 3.7.11,3.10.5,3.6.4,3.8.6 postfix
prometheus mon 2.42.0,2.53.3,2.31.2,2.45.3 prometheus`

	redHatSources = `
openssl all 1:3.2.2 openssl openssl-libs
curl all 7.76.1 curl libcurl
kernel all 5.14.0 KERNEL
glibc all 2.34 glibc glibc-common
systemd all 252 systemd systemd-libs systemd-udev
openssh all 8.7p1 openssh openssh-server openssh-clients
sudo all 1.9.5p2 sudo
tzdata all 2026b tzdata
python3.9 all 3.9.21 python3 python3-libs
libxml2 all 2.9.13 libxml2
gnutls all 3.8.3 gnutls
NetworkManager all 1:1.52.0 NetworkManager NetworkManager-libnm
selinux-policy all 38.1.53 selinux-policy selinux-policy-targeted
nginx web 2:1.20.1 nginx nginx-core
java-17-openjdk app 1:17.0.17 java-17-openjdk-headless
postgresql db 13.22 postgresql postgresql-server
redis cache 6.2.20 redis
haproxy lb 2.4.22 haproxy
git ci 2.47.3 git git-core`

	suseSources = `
openssl-3 all 3.1.4 openssl-3 libopenssl3
curl all 8.14.1 curl libcurl4
kernel-default all 6.4.0 KERNEL
glibc all 2.38 glibc glibc-locale
systemd all 254.27 systemd udev
openssh all 9.6p1 openssh openssh-server
sudo all 1.9.15p5 sudo
libzypp all 17.37.18 libzypp
libxml2 all 2.10.3 libxml2-2
nginx web 1.21.5 nginx
postgresql16 db 16.10 postgresql16 postgresql16-server`
)

// Packages that have no update.
const (
	debianSteady = `adduser=3.134 apt=2.6.1 base-passwd=3.6.1 bash=5.2.15 bsdutils=1:2.38.1 bzip2=1.0.8 ca-certificates=20250419
chrony=4.3 coreutils=9.1 cpio=2.13 cron=3.0pl1 dash=0.5.12 debconf=1.5.82 diffutils=1:3.8 dmidecode=3.4 dpkg=1.21.22
e2fsprogs=1.47.0 file=1:5.44 findutils=4.9.0 gawk=1:5.2.1 gpgv=2.2.40 grep=3.8 grub-common=2.06 gzip=1.12 hostname=3.23
htop=3.2.2 initramfs-tools=0.142 iproute2=6.1.0 iputils-ping=3:20221126 jq=1.6 kmod=30 less=590 libacl1=2.3.1
libapparmor1=3.0.8 libaudit1=1:3.0.9 libblkid1=2.38.1 libcap2=1:2.66 libffi8=3.4.4 libgcc-s1=12.2.0 libgcrypt20=1.10.1
libgmp10=2:6.2.1 liblz4-1=1.9.4 liblzma5=5.4.1 libpcre2-8-0=10.42 libseccomp2=2.5.4 libselinux1=3.4 libsqlite3-0=3.40.1
libstdc++6=12.2.0 libtinfo6=6.4 libuuid1=2.38.1 libzstd1=1.5.4 login=1:4.13 logrotate=3.21.0 lsof=4.95.0 lvm2=2.03.16
mount=2.38.1 nano=7.2 needrestart=3.6 netbase=6.4 nftables=1.0.6 passwd=1:4.13 procps=2:4.0.2 rsyslog=8.2302.0 sed=4.9
strace=6.1 tar=1.34 tcpdump=4.99.3 tmux=3.3a util-linux=2.38.1 wget=1.21.3 xz-utils=5.4.1 zlib1g=1:1.2.13`

	rpmSteady = `acl=2.3.1 audit=3.1.5 bash=5.1.8 bzip2=1.0.8 ca-certificates=2025.2.80 chrony=4.6.1 coreutils=8.32 cpio=2.13
cronie=1.5.7 diffutils=3.7 dracut=057 e2fsprogs=1.46.5 file=5.39 filesystem=3.16 findutils=1:4.8.0 firewalld=1.3.4 gawk=5.1.0
grep=3.6 gzip=1.12 hostname=3.23 iproute=6.11.0 iputils=20210202 jq=1.6 kmod=28 less=590 logrotate=3.18.0 lsof=4.94.0
lvm2=9:2.03.28 nftables=1:1.0.9 pam=1.5.1 rpm=4.16.1.3 rsync=3.2.5 rsyslog=8.2412.0 sed=4.8 tar=2:1.34 tcpdump=14:4.99.0
tmux=3.2a util-linux=2.37.4 wget=1.21.1 which=2.21 xfsprogs=6.4.0 xz=5.2.5`
)
