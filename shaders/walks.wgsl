// The frame of a kernel that needs a sum or a maximum over each row's entries before it can finish any of them. A light
// task has a thread, and a heavy one a workgroup. The list has no chunks. The kernel defines `visit(walk)`, which every
// thread runs, and which must reach each `largest_over` and `sum_over` whatever its walk.
//
// Switches:
//   TEAMWORK  Heavy tasks get a whole workgroup. On a CPU they do not, since its threads run in turn.

#import common
#import groups
#import lists

// One thread's entries of a task, numbered from the list's first entry.
struct Walk {
    first: u32,
    end: u32,
    stride: u32,
    thread: u32,
}

#if TEAMWORK
var<workgroup> shares: array<f32, THREADS>;
#end

fn pooled(walk: Walk, own: f32, is_sum: bool) -> f32 {
    var value = own;
    #if TEAMWORK
        workgroupBarrier();
        shares[walk.thread] = own;
        workgroupBarrier();
        if walk.stride > 1u {
            value = shares[0];
            for (var other = 1u; other < THREADS; other++) {
                value = select(max(value, shares[other]), value + shares[other], is_sum);
            }
        }
    #end
    return value;
}

// The largest of the values that a task's threads have found.
fn largest_over(walk: Walk, own: f32) -> f32 {
    return pooled(walk, own, false);
}

fn sum_over(walk: Walk, own: f32) -> f32 {
    return pooled(walk, own, true);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let counts = list_counts();
    let group = group_index(id);
    let heavies = select(0u, counts.heavy, TEAMWORK);
    let together = group < heavies;
    let slot = select(heavies + (group - heavies) * THREADS + local.x, group, together);

    var walk = Walk(0u, 0u, select(1u, THREADS, together), local.x);
    if slot < counts.tasks {
        let task = as_task(list[FIRST_TASK + slot]);
        let first_entry = FIRST_TASK + counts.tasks;
        walk.first = task.first - first_entry + select(0u, local.x, together);
        walk.end = task.end - first_entry;
    }
    visit(walk);
}
