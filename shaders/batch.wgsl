// Stamps this step's selected rows, so that `is_selected` needs no clearing between steps.

#import common
#import each

#kernel mark
var<storage, read_write> stamps: array<u32>;  // `marks`, writable

fn visit(index: u32) {
    if index < selected_rows() {
        stamps[selection(index).row] = step.stamp;
    }
}
