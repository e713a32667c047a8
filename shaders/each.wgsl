// The frame of a kernel that visits each of `args.count` indices. The kernel defines `visit(index)`.
// A thread makes one visit, or on a CPU, where starting it costs as much as a small visit, TURNS of them.
//
// Switches:
//   AHEAD  The kernel also defines `touch(index) -> u32`, from a word of each oct that the visit will use. Lavapipe's
//          loads wait for memory one after another; touching many lines first lets those waits overlap.

#import common
#import groups

#arg count: u32
#arg zero: u32

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    var first = group_index(group) * TURNS * THREADS + thread.x;
    #if AHEAD
        // Two threads' octs share a line, so each of them touches every other turn's.
        var touched = 0u;
        #unroll turn TURNS
            if turn % 2u == 0u {
                touched ^= touch(min(first + (turn + thread.x % 2u) * THREADS, args.count - 1u));
            }
        #end
        // The compiler would drop loads that nothing depends on.
        first += touched & args.zero;
    #end
    #unroll turn TURNS
        if first + turn * THREADS < args.count {
            visit(first + turn * THREADS);
        }
    #end
}
