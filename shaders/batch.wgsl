// Stamps this step's selected rows, so that `is_selected` needs no clearing between steps. Runs under each.wgsl.

#kernel mark
var<storage, read_write> stamps: array<u32>;  // `marks`, writable

fn visit(index: u32) {
    if index < step.selected.x + step.selected.y {
        stamps[selected[index].x] = step.stamp;
    }
}
