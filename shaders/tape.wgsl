// Zeroes the parts of a gradient that no operation overwrites. Both run under each.wgsl.

var<storage, read_write> gradient: array<Oct>;  // [rows, OCTS]

#kernel zero_selected
fn visit(index: u32) {
    if index / OCTS < step.selected.x + step.selected.y {
        gradient[selected[index / OCTS].x * OCTS + index % OCTS] = Oct();
    }
}

#kernel zero_rows
// With SPARE_SELECTED, the selected rows already hold a gradient and keep it.
#arg first_row: u32

fn visit(index: u32) {
    #if SPARE_SELECTED
    if is_selected(args.first_row + index / OCTS) {
        return;
    }
    #end
    gradient[args.first_row * OCTS + index] = Oct();
}
