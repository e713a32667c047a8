// Zeroes the parts of a gradient that no operation overwrites, and copies tables. An index is an oct.
//
// Switches:
//   SPARE_SELECTED  The selected rows already hold a gradient, and `zero_rows` leaves it.

#import common
#import each

var<storage, read_write> gradient: array<StoredOct>;  // [rows, OCTS]

#kernel zero_selected
fn visit(index: u32) {
    if index / OCTS < selected_rows() {
        gradient[selection(index / OCTS).row * OCTS + index % OCTS] = as_stored(Oct());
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
    gradient[args.first_row * OCTS + index] = as_stored(Oct());
}

#kernel copy
var<storage, read> source: array<StoredOct>;
var<storage, read_write> copy: array<StoredOct>;

fn visit(index: u32) {
    copy[index] = source[index];
}
