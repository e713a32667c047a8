// The frame of a kernel that sums up to four values along a row, for each of `args.count` indices. A team of LANES
// threads owns an index. Over several slabs, the sums wait in `carried` until the last. The kernel defines:
//
//   wanted(index) -> bool            false skips the products, leaving sums of zero
//   products(index, oct) -> vec4f
//   conclude(index, sums)            called once for every index, wanted or not
//
// Switches:
//   SLABS     The table has several slabs.
//   TEAMWORK  A team has several threads.

#import common
#import groups

#arg count: u32

#if SLABS
var<storage, read_write> carried: array<vec4f>;  // [count]
#end
#if TEAMWORK
var<workgroup> lane_sums: array<vec4f, THREADS>;
#end

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let thread = local.x;
    let index = group_index(group) * (THREADS / LANES) + thread / LANES;
    let lane = thread % LANES;
    var sums = vec4f();
    if index < args.count && wanted(index) {
        for (var oct = lane; oct < OCTS; oct += LANES) {
            sums += products(index, oct);
        }
    }
    #if TEAMWORK
        lane_sums[thread] = sums;
        workgroupBarrier();
    #end
    if index < args.count && lane == 0u {
        #if TEAMWORK
            for (var other = 1u; other < LANES; other++) {
                sums += lane_sums[thread + other];
            }
        #end
        #if SLABS
            if args.first_oct > 0u {
                sums += carried[index];
            }
            carried[index] = sums;
            if args.first_oct + OCTS < args.row_octs {
                return;
            }
        #end
        conclude(index, sums);
    }
}
