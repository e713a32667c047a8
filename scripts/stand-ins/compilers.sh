# Sourced by scripts/platforms: the parts that compile kernels and run none. The last line that a part prints is its summary.
# shellcheck shell=bash disable=SC2154

# Runs the function $1 on each of the other arguments, on all cores.
for_each() {
    export -f "${1?}"
    printf '%s\0' "${@:2}" | xargs -0 -n 1 -P "$(nproc)" bash -o pipefail -c "$1 \"\$0\" || { echo \"in \$0\"; exit 1; }"
}

# naga gives every array a stride, which is invalid outside a buffer (VUID-StandaloneSpirv-None-10684). Drivers and wgpu
# ignore that, but spirv-val would stop at it, so those strides are taken out first. No buffer holds a fixed-size array.
validate_spirv() {
    spirv-dis "$1" | grep -v 'OpDecorate %_arr_.* ArrayStride' | spirv-as --target-env vulkan1.1 -o - - |
        spirv-val --target-env vulkan1.1 -
}

check_spirv() {
    once spirv_tools
    write_kernels
    local files=("$work"/kernels/every/*.spv)
    PATH=$tools/spirv-tools/bin:$PATH for_each validate_spirv "${files[@]}"
    echo "${#files[@]} variants are valid"
}

# C++ has no address spaces, so `volatile` keeps apart the two overloads that load a matrix. Nor can it construct or cast
# vectors, and its literals are doubles unless it is told otherwise.
check_types() {
    local vector='(float|half|int|uint|bool)[234]'
    sed -E -e '/simd\/simd.h/d' -e 's/const threadgroup half\* ptr/const volatile half* ptr/' \
        -e "s/(metal::)?\\b($vector)\\(/metal::make<metal::\\2>(/g" \
        -e "s/static_cast<metal::($vector)>/metal::make<metal::\\1>/g" "$1" |
        clang++ -x c++ -std=c++17 -cl-single-precision-constant -fsyntax-only -w -I "$STAND_INS" -
}

check_msl() {
    need_packages clang
    write_kernels
    local files=("$work"/kernels/every/*.metal)
    compgen -G "$work/kernels/metal/softmax_pass.matrices.*.metal"
    export STAND_INS
    for_each check_types "${files[@]}"
    echo "${#files[@]} variants have sound types"
}

build_shader_stats() {
    need_packages gcc libvulkan-dev
    gcc -O1 -Wall -Werror "$STAND_INS/shader_stats.c" -o "$work/shader_stats" -lvulkan
}

# Fails unless the file $1 has $2 lines from shader_stats, in each of which the statistic $3 is 0.
expect_no_spills() {
    if grep -v $'\t'"$3=0"$'\t' "$1"; then
        echo "these kernels spill registers"
        return 1
    fi
    [ "$(wc -l <"$1")" = "$2" ]
}

check_amd() {
    once amd
    write_kernels
    build_shader_stats
    local chip files
    for chip in vega10 navi21 navi31; do
        files=("$work"/kernels/plain/*.spv)
        [ $chip != navi31 ] || files+=("$work"/kernels/rdna3/{softmax_pass,info_nce}.*.spv)
        RADV_FORCE_FAMILY=$chip LD_LIBRARY_PATH=$tools/amd/usr/lib/x86_64-linux-gnu \
            VK_DRIVER_FILES=$tools/amd/usr/share/vulkan/icd.d/radeon_icd.json \
            "$work/shader_stats" "${files[@]}" >"$work/$chip.tsv"
        expect_no_spills "$work/$chip.tsv" ${#files[@]} "Spilled VGPRs"
        expect_no_spills "$work/$chip.tsv" ${#files[@]} "Scratch size"
    done
    echo "no spills on Vega, RDNA2 or RDNA3, in ${#files[@]} variants"
}

# Runs a command with Intel's driver, over a pretended GPU.
on_intel() {
    need_packages gcc libdrm-dev mesa-vulkan-drivers
    gcc -shared -fPIC -Wall -Werror -I /usr/include/libdrm "$STAND_INS/i915_mock.c" -o "$work/i915_mock.so"
    : >"$work/i915.node"
    env -C "$work" INTEL_NO_HW=1 LD_PRELOAD="$work/i915_mock.so" \
        VK_DRIVER_FILES=/usr/share/vulkan/icd.d/intel_icd.x86_64.json "$@"
}

check_intel() {
    write_kernels
    build_shader_stats
    local files=("$work"/kernels/plain/*.spv)
    on_intel "$work/shader_stats" "${files[@]}" >"$work/xe.tsv"
    expect_no_spills "$work/xe.tsv" ${#files[@]} "Scratch Memory Size"
    echo "no spills on Xe, in ${#files[@]} variants"
}

check_fxc() {
    need_packages gcc-mingw-w64-x86-64-win32
    write_kernels
    x86_64-w64-mingw32-gcc -O1 -Wall -Werror -municode "$STAND_INS/fxc.c" -o "$work/fxc.exe" -ld3dcompiler_47
    local files
    mapfile -t files < <(cd "$work" && printf '%s\n' kernels/dx12/*.hlsl)
    under_wine wine fxc.exe "${files[@]}" | tr -d '\r' >"$work/fxc.txt"
    [ "$(grep -c '\.hlsl$' "$work/fxc.txt")" = ${#files[@]} ]
    echo "${#files[@]} variants compile, the slowest in $(sort -n "$work/fxc.txt" | tail -n 1 | cut -d ' ' -f 1) s"
}
