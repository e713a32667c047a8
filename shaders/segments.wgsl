// The frame of every sum over a row's entries: sum[row] = Σ term(entry). It takes the place of scattered float
// atomics, and adds in a fixed order.
//
// A team of LANES threads owns a task, SPAN octs each; the grid's y walks along wider rows. A hub is cut into chunks,
// whose sums a second dispatch adds up. The kernel defines:
//
//   term(entry, row, oct) -> Oct
//   finish(task, oct, sum)           called once for each row and oct
//
// Switches:
//   MERGE        This is the second dispatch.
//   TEAMWORK     Heavy tasks get a whole workgroup. On a CPU they do not, since its threads run in turn.
//   TO_SELECTED  Only the batch's selected rows are summed, and only their light tasks are launched.

#import common
#import groups
#import lists

var<storage, read_write> chunk_sums: array<StoredOct>;  // [chunks, OCTS]

const TEAMS = THREADS / LANES;
const HEAVY_IN_GROUP = select(TEAMS, 1u, TEAMWORK);
const NO_SLOT = 0xffffffffu;

#if TEAMWORK
var<workgroup> team_sums: array<Oct, THREADS>;
#end

// The slot of the light task with this number, if there is one.
fn light_slot(number: u32, counts: Counts) -> u32 {
    #if TO_SELECTED
        let row = selected_row(number);
        if row == NO_ROW {
            return NO_SLOT;
        }
        let slot = slot_of(row);
        return select(NO_SLOT, slot, slot >= counts.heavy);
    #else
        return counts.heavy + number;
    #end
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let counts = list_counts();
    let group = group_index(id);
    let thread = local.x;
    let team = thread / LANES;
    let first_oct = (id.y * LANES + thread % LANES) * SPAN;

    // Heavy tasks come first, and every merge counts as one.
    let heavies = select(counts.heavy, counts.merges, MERGE);
    let heavy_groups = (heavies + HEAVY_IN_GROUP - 1u) / HEAVY_IN_GROUP;
    var slot = group * HEAVY_IN_GROUP + team % HEAVY_IN_GROUP;
    var working = slot < heavies;
    if !MERGE && group >= heavy_groups {
        slot = light_slot((group - heavy_groups) * TEAMS + team, counts);
        working = slot < counts.tasks;
    }
    working = working && first_oct < OCTS;

    var task = Task();
    if working {
        task = as_task(list[FIRST_TASK + select(0u, counts.tasks, MERGE) + slot]);
        #if TO_SELECTED
            working = is_selected(task.row);
        #end
    }
    let together = TEAMWORK && group < heavy_groups;
    let end = select(0u, task.end, working);
    var sums = array<Oct, SPAN>();
    for (var at = task.first + select(0u, team, together); at < end; at += select(1u, TEAMS, together)) {
        #if MERGE
            #unroll k SPAN
                sums[k] += as_oct(chunk_sums[at * OCTS + first_oct + k]);
            #end
        #else
            let entry = list[at];
            #unroll k SPAN
                sums[k] += term(entry, task.row, first_oct + k);
            #end
        #end
    }

    #if TEAMWORK
        if together {
            team_sums[thread] = sums[0];
        }
        workgroupBarrier();
        working = working && !(together && team > 0u);
        if together && working {
            for (var other = 1u; other < TEAMS; other++) {
                sums[0] += team_sums[other * LANES + thread];
            }
        }
    #end

    if working {
        if !MERGE && slot < counts.chunks {
            #unroll k SPAN
                chunk_sums[slot * OCTS + first_oct + k] = as_stored(sums[k]);
            #end
        } else {
            #unroll k SPAN
                finish(task, first_oct + k, sums[k]);
            #end
        }
    }
}
