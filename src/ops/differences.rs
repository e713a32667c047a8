//! Checks an operation's backward pass against finite differences of its forward pass, on the device.

use super::table::OCT_BYTES;
use super::{Batch, BatchShape, Context, Table, Tape};
use crate::gpu::{Gpu, Profile};
use crate::{Error, Result, Tensor};

const SHAPE: BatchShape = BatchShape { users: 3, items: 4, pairs: 6, negatives: 0 };
/// Users, items and negative items. Every row occurs, and most occur several times.
const SAMPLES: [[u32; 3]; 6] = [[0, 0, 2], [0, 1, 3], [1, 1, 0], [1, 2, 3], [2, 3, 1], [2, 0, 1]];
const DIM: usize = 16;
/// The step of a central difference. In f32, a smaller one would measure mostly rounding.
const NUDGE: f32 = 1.0 / 128.0;

/// Measures how far a gradient is from the central differences of its loss.
///
/// `record` gets a tape and a small random table of nodes, and appends operations that end in a loss. Every value of the
/// table is nudged in turn, first with whole rows and then with the table cut into slabs. The result is the largest
/// difference as a share of the largest slope. For a smooth function, a right gradient gives less than 0.01.
pub fn gradient_error(gpu: &Gpu, record: impl Fn(&mut Tape, &Table)) -> Result<f64> {
    let whole = Profile { half: false, matrix: None, ..gpu.profile };
    let cut = Profile { binding: SHAPE.nodes() * OCT_BYTES, ..whole };
    Ok(error_with(gpu, whole, &record)?.max(error_with(gpu, cut, &record)?))
}

fn error_with(gpu: &Gpu, profile: Profile, record: impl Fn(&mut Tape, &Table)) -> Result<f64> {
    let context = Context::new(profile, SHAPE, 0, DIM);
    let x = Table::zeros("input", SHAPE.nodes(), context.layout);
    let mut tape = Tape::for_batches(&context);
    record(&mut tape, &x);
    tape.backward();
    let gradient = tape.gradient(&x, 0..x.rows);

    let (program, mut stream) = (gpu.compile(tape.dispatches())?, gpu.stream()?);
    let mut batch = Batch::new(&SHAPE, &SAMPLES, [&[], &[]]);
    batch.step.stamp = 1;
    batch.write(&mut stream, &context)?;

    let start = Tensor::random(x.rows, DIM, 0.5, 0, 0).values;
    let mut loss_at = |place: usize, nudge: f32| {
        let mut values = start.clone();
        values[place] += nudge;
        x.write(&mut stream, &values)?;
        stream.run(&program)?;
        tape.take_losses(&mut stream).map(|losses| losses.total)
    };
    let slope = |place| Ok((loss_at(place, NUDGE)? - loss_at(place, -NUDGE)?) / f64::from(2.0 * NUDGE));
    let slopes = (0..start.len()).map(slope).collect::<Result<Vec<_>>>()?;
    // The gradient is read after many runs, so one that wrongly adds to its leftovers fails.
    loss_at(0, 0.0)?;
    let found = gradient.read(&mut stream, 0..x.rows)?;

    let largest = slopes.iter().fold(0.0, |most, slope| slope.abs().max(most));
    if largest == 0.0 {
        return Err(Error::setting(
            "the loss does not depend on the table; end the operations with a loss, such as `bpr`",
        ));
    }
    let gaps = found.iter().zip(&slopes).map(|(&found, slope)| (f64::from(found) - slope).abs() / largest);
    Ok(gaps.fold(0.0, |worst, gap| if gap.is_nan() { f64::INFINITY } else { gap.max(worst) }))
}
