# Sourced by scripts/platforms: the parts that run recgraph on another driver. The last line that a part prints is its summary.
# shellcheck shell=bash disable=SC2154

LINUX_BINARY=$PWD/target/debug/recgraph
SHORT_TRAINING=(train example --model kgcl --epochs 5 --validation 0 --no-refit --overwrite)
# The most by which another driver's Recall@20 may differ from that of lavapipe's portable kernels. The example is
# so small that one user is worth 0.002.
RECALL_TOLERANCE=0.01

recall_of() {
    "$LINUX_BINARY" evaluate "$work/$1" --json | grep -oP '"test":\{[^}]*"recall@20":\K[0-9.]+'
}

# Checks the kernels, then trains and saves the run $1, and compares it with the portable one. The other arguments are
# the command that starts recgraph in $work.
check_and_train() {
    local run=$1 found expected
    shift
    build_for_linux
    [ -e "$work/portable" ] || VK_DRIVER_FILES=/usr/share/vulkan/icd.d/lvp_icd.x86_64.json \
        "$LINUX_BINARY" "${SHORT_TRAINING[@]}" --portable --out "$work/portable"
    "$@" devices --check
    "$@" "${SHORT_TRAINING[@]}" --out "$run"
    as_root chown -R "$(id -u)" "$work/$run"
    found=$(recall_of "$run")
    expected=$(recall_of portable)
    awk -v found="$found" -v expected="$expected" -v most=$RECALL_TOLERANCE 'BEGIN {
        printf "Recall@20 is %.4f, against %.4f on the portable path\n", found, expected
        exit !(expected > 0 && found - expected <= most && expected - found <= most)
    }'
}

check_swiftshader() {
    once swiftshader
    check_and_train swiftshader \
        env -C "$work" VK_DRIVER_FILES="$tools/swiftshader/usr/lib/chromium/vk_swiftshader_icd.json" "$LINUX_BINARY"
}

check_dx12() {
    build_for_windows
    # An adapter that reported as software would not get the hardware workgroup shapes.
    under_wine WGPU_BACKEND=dx12 wine recgraph.exe devices --json | grep -E '"kind":"(integrated|discrete)"'
    check_and_train dx12 under_wine WGPU_BACKEND=dx12 wine recgraph.exe
}

check_windows_vulkan() {
    build_for_windows
    check_and_train windows_vulkan under_wine WGPU_BACKEND=vulkan wine recgraph.exe
}

# With 512-bit vectors lavapipe offers matrices that crash it.
check_wide_lavapipe() {
    once lavapipe
    build_for_linux
    LP_NATIVE_VECTOR_WIDTH=512 VK_DRIVER_FILES=$NEW_LAVAPIPE \
        "$LINUX_BINARY" "${SHORT_TRAINING[@]}" --force-matrix --out "$work/wide"
    check_and_train wide_lavapipe \
        env -C "$work" LP_NATIVE_VECTOR_WIDTH=512 VK_DRIVER_FILES="$NEW_LAVAPIPE" "$LINUX_BINARY"
}

check_pci() {
    build_for_linux
    on_intel "$LINUX_BINARY" devices --json | grep '"pci":"0001:00:00.0"'
    echo "a GPU at bus 0, device 0 has its address"
}
