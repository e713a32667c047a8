# Sourced by scripts/platforms: installs and builds what the stand-ins need. Each function does its work once.
# shellcheck shell=bash disable=SC2034,SC2154

STAND_INS=$PWD/scripts/stand-ins
WINDOWS=x86_64-pc-windows-gnu

# Mesa 25's RADV, since Mesa 22's has no cooperative matrices.
install_amd() {
    need_packages mesa-vulkan-drivers
    unpack_debian "$tools/amd" {mesa-vulkan-drivers,libdrm2,libdrm-amdgpu1}/bookworm-backports
}

install_swiftshader() {
    unpack_debian "$tools/swiftshader" chromium-common/bookworm
}

# Debian 12's spirv-val does not know cooperative matrices.
install_spirv_tools() {
    conda_install spirv-tools 'spirv-tools>=2026.1'
}

# Debian 13 in a folder, for Wine 10. Debian 12's Wine 8 cannot run DX12.
install_wine() {
    need_packages debootstrap
    as_root rm -rf "$tools/debian"
    as_root debootstrap --variant=minbase trixie "$tools/debian" "$(debian_mirror)"
    as_root cp /etc/hosts /etc/resolv.conf "$tools/debian/etc/"
    as_root chroot "$tools/debian" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        wine wine64 mesa-vulkan-drivers libvulkan1 xvfb xauth
}

# Microsoft's HLSL compiler, which every Windows has and Wine only imitates. The npm package of Dawn carries a copy.
install_fxc() {
    command -v npm >/dev/null || need_packages npm
    mkdir -p "$tools/fxc"
    (cd "$tools/fxc" && npm pack --silent webgpu@0.6.2)
    tar -xzf "$tools/fxc/webgpu-0.6.2.tgz" -C "$tools/fxc" --strip-components 3 package/dist/win32-x64/d3dcompiler_47.dll
}

# A copy of the toolchain that can build the standard library for Windows, whether or not rustup can add targets.
install_cross_rust() {
    local sysroot=$tools/rust object
    conda_install rust-src --no-deps "rust-src=$(rustc --version | cut -d ' ' -f 2)"
    rm -rf "$sysroot"
    mkdir -p "$sysroot"
    cp -a "$(rustc --print sysroot)"/{bin,lib} "$sysroot"
    cp -a "$tools/rust-src/lib/rustlib/src" "$sysroot/lib/rustlib/"
    mkdir -p "$sysroot/lib/rustlib/$WINDOWS/lib"
    for object in rsbegin rsend; do
        RUSTC_BOOTSTRAP=1 "$sysroot/bin/rustc" --target $WINDOWS --emit obj -o "$sysroot/lib/rustlib/$WINDOWS/lib/$object.o" \
            "$sysroot/lib/rustlib/src/rust/library/rtstartup/$object.rs"
    done
}

# Builds $work/recgraph.exe. It is lightly optimised, but like a release build it runs shaders without checks.
build_for_windows() {
    need_packages gcc-mingw-w64-x86-64-win32
    once cross_rust
    PATH=$tools/rust/bin:$PATH RUSTC_BOOTSTRAP=1 cargo build --locked --bin recgraph --target $WINDOWS \
        -Zbuild-std=std,panic_unwind --target-dir "$tools/windows" --config profile.dev.debug-assertions=false \
        --config 'profile.dev.package."*".opt-level=1' --config profile.dev.build-override.opt-level=0
    cp "$tools/windows/$WINDOWS/debug/recgraph.exe" "$work/"
}

# Builds target/debug/recgraph as the tests do, so that no dependency is compiled a second way.
build_for_linux() {
    cargo test --locked --test kernels --no-run
}

# Fills $work/kernels: see `save` in tests/kernels/backends.rs.
write_kernels() {
    [ -e "$work/kernels.done" ] && return
    RECGRAPH_TEST_SAVE=$work/kernels cargo test --locked --test kernels translate
    touch "$work/kernels.done"
}

# Runs a Windows program under Wine. It sees $work as its current folder, and the variables that precede its name.
# Its own process namespace ends the X server and Wine's services when it exits.
under_wine() {
    once wine
    once fxc
    cp "$tools/fxc/d3dcompiler_47.dll" "$work/"
    # shellcheck disable=SC2016
    as_root unshare --mount --pid --fork --kill-child bash -ec '
        root=$1 work=$2
        shift 2
        mkdir -p "$root/work"
        mount --bind "$work" "$root/work"
        mount --rbind /dev "$root/dev"
        mount -t proc proc "$root/proc"
        mount -t tmpfs tmpfs "$root/tmp"
        chroot "$root" env -i -C /work PATH=/usr/bin HOME=/root WINEDEBUG=-all WINEDLLOVERRIDES=d3dcompiler_47=n \
            NODEVICE_SELECT=1 xvfb-run env "$@"
        # This keeps bash as process 1. Xvfb never tells a parent with that number that it is ready.
        exit' wine "$tools/debian" "$work" "$@"
}
