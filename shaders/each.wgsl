// The frame of a kernel with one thread for each of `args.count` indices. The kernel defines `visit(index)`.

#import common

#arg count: u32

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = group_index(group) * THREADS + thread;
    if index < args.count {
        visit(index);
    }
}
