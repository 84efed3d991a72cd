#!/bin/bash
# Build the guest's disk in WORK: Debian 13 with libcamera's virtual cameras and a simulated GPIO chip.
# Raspberry Pi OS's three Python packages are rebuilt from PyPI into a local apt archive, for the installer to find.
set -euo pipefail

make_gpio_modules() {
    # Debian's kernel ships neither gpio-sim nor the irq_sim it needs, so build both from its source.
    mkdir /opt/gpio
    tar -xf /usr/src/linux-source-*.tar.xz -C /opt/gpio --wildcards --transform 's,.*/,,' \
        '*/drivers/gpio/gpio-sim.c' '*/drivers/gpio/gpiolib.h' '*/kernel/irq/irq_sim.c'
    # As a module, irq_sim needs a licence and may call only exported functions.
    sed -i 's/handle_simple_irq(irq_to_desc(\(.*\)));/generic_handle_irq(\1);/' /opt/gpio/irq_sim.c
    echo 'MODULE_LICENSE("GPL");' >>/opt/gpio/irq_sim.c
    echo 'obj-m := irq_sim.o gpio-sim.o' >/opt/gpio/Kbuild
    make -s -C /lib/modules/*/build M=/opt/gpio modules
}

make_package() { # NAME [PYPI_DEPENDENCY...]
    local tree=/tmp/$1
    PYPI=1 pip install -q --no-deps --root-user-action=ignore --target "$tree/usr/lib/python3/dist-packages" "$@"
    mkdir "$tree/DEBIAN"
    rm -rf "$tree/usr/lib/python3/dist-packages/bin"
    printf 'Package: python3-%s\nVersion: 99\nArchitecture: all\nMaintainer: root\nDescription: from PyPI\n' "$1" \
        >"$tree/DEBIAN/control"
    dpkg-deb -Zgzip -z1 --build "$tree" /opt/archive
}

prepare() {
    sed 's/ trixie / trixie-backports /;q' /etc/apt/sources.list >/etc/apt/sources.list.d/backports.list
    apt-get -qq update
    apt-get -qqy --no-install-recommends -t trixie-backports install python3-libcamera libcamera-ipa >/dev/null
    make_gpio_modules
    mkdir /opt/archive
    make_package lgpio
    make_package gpiozero colorzero
    make_package picamera2 av simplejpeg piexif pidng videodev2 tqdm libarchive-c OpenEXR
    (cd /opt/archive && dpkg-scanpackages . >Packages)
    rm -rf /etc/apt/sources.list.d/* /usr/src/linux-source-* /var/cache/apt/archives/*.deb /tmp/*
    echo 'deb [trusted=yes] file:/opt/archive ./' >/etc/apt/sources.list
}

if [ "$1" = --inside ]; then
    prepare
    exit
fi

work=$1
base=systemd-sysv,passwd,udev,dbus,kmod,procps,linux-image-amd64,ca-certificates,libarchive13t64
tools=linux-headers-amd64,linux-source,xz-utils,dpkg-dev,gcc,libc6-dev,swig,python3-dev,python3-pip
python=libopenblas0-pthread,python3-venv,python3-numpy,python3-pil,python3-prctl,python3-systemd,python3-jsonschema,python3-pytest
rm -rf "$work/root"
# shellcheck disable=SC2016 # mmdebstrap expands $1
mmdebstrap --quiet --variant=apt --include="$base,$tools,$python" \
    --customize-hook="upload $0 /prepare" \
    --customize-hook='upload /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt' \
    --customize-hook='chroot "$1" env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
        PIP_CERT=/etc/ssl/certs/ca-certificates.crt bash /prepare --inside' \
    trixie "$work/root"
cp -L "$work/root/vmlinuz" "$work/root/initrd.img" "$work"
mkfs.ext4 -q -F -d "$work/root" "$work/disk.new" 5G
mv "$work/disk.new" "$work/disk.img"
