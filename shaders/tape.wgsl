// Zeroes the parts of a gradient that no operation overwrites. A thread owns an oct.
//
// Switches:
//   SPARE_SELECTED  The selected rows already hold a gradient, and `zero_rows` leaves it.

#import common
#import each

var<storage, read_write> gradient: array<Oct>;  // [rows, OCTS]

#kernel zero_selected
fn visit(index: u32) {
    if index / OCTS < selected_rows() {
        gradient[selection(index / OCTS).row * OCTS + index % OCTS] = Oct();
    }
}

#kernel zero_rows
#arg first_row: u32

fn visit(index: u32) {
    #if SPARE_SELECTED
        if is_selected(args.first_row + index / OCTS) {
            return;
        }
    #end
    gradient[args.first_row * OCTS + index] = Oct();
}
