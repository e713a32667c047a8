//! Injected failures: each ends in a message, with the last good checkpoint intact.

use std::assert_matches;
use std::path::Path;

use recgraph::gpu::{Fault, Gpu, GpuOptions};
use recgraph::run::{Control, Event, Existing, Run, Trainer};
use recgraph::train::{Config, Fit, Judge};
use recgraph::{Error, Result};

use crate::support::{GPU, PLANTED, assert_says, gpu_options, small, train};

fn config() -> Config {
    small("lightgcn", 8)
}

/// Trains or resumes in `folder`, calling `after` with each epoch's number.
fn resume(gpu: &Gpu, config: &Config, folder: &Path, mut after: impl FnMut(usize)) -> Result<Run> {
    Trainer::new(&PLANTED, config.plan(&PLANTED)?).save_to(folder, Existing::Resume).run(gpu, |event| {
        if let Event::Epoch(epoch) = event {
            after(epoch.epoch);
        }
        Control::Continue
    })
}

fn assert_recovers(folder: &Path) {
    let mut epochs = 0;
    let run = resume(&GPU, &config(), folder, |_| epochs += 1).unwrap();
    assert!(epochs < 8, "it started again");
    assert!(run.weights().unwrap() == train(&PLANTED, &config()).weights().unwrap());
}

#[test]
fn a_lost_device_or_a_dropped_submission_is_noticed() {
    // Consecutive submissions, so that steps, rankings and downloads are all hit.
    for submission in 24..30 {
        for (fault, says) in
            [(Fault::LoseDevice(submission), "failed"), (Fault::DropSubmission(submission), "dropped a submission")]
        {
            let (folder, gpu) =
                (tempfile::tempdir().unwrap(), Gpu::open(&GpuOptions { fault: Some(fault), ..gpu_options() }).unwrap());
            let error = resume(&gpu, &config(), folder.path(), drop).err().unwrap();
            assert_matches!(error, Error::Device(_), "{fault:?}");
            assert_says(error, &[&gpu.info.name, says]);
            assert_recovers(folder.path());
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_loses_nothing() {
    // Writes to /dev/full fail as those to a full disk do.
    let fill = |folder: &Path, name: &str| {
        std::fs::create_dir_all(folder.join(".recgraph-staging")).unwrap();
        std::os::unix::fs::symlink("/dev/full", folder.join(".recgraph-staging").join(name)).unwrap();
    };
    let folder = tempfile::tempdir().unwrap();
    let error = resume(&GPU, &config(), folder.path(), |epoch| {
        if epoch == 1 {
            ["checkpoint.json", "report.html"].iter().for_each(|name| fill(folder.path(), name));
        }
    });
    assert_says(error.err().unwrap(), &["No space left"]);
    assert_recovers(folder.path());

    // The disk fills while a finished run is being replaced.
    let before = Run::open(folder.path()).unwrap().summary.outcome;
    let trainer = Trainer::new(&PLANTED, small("lightgcn", 1).plan(&PLANTED).unwrap());
    let error = trainer.save_to(folder.path(), Existing::Overwrite).run(&*GPU, |event| {
        if matches!(event, Event::Epoch(_)) {
            fill(folder.path(), "run.json");
        }
        Control::Continue
    });
    assert_says(error.err().unwrap(), &["run.json", "No space left"]);
    assert_eq!(Run::open(folder.path()).unwrap().summary.outcome, before);
}

#[test]
fn a_nan_ends_training_and_is_never_saved() {
    for model in recgraph::models::MODELS {
        let learner = small(model.name, 3).plan(&PLANTED).unwrap().learner().unwrap().clone();
        let mut fit = Fit::new(&GPU, &learner, &PLANTED, PLANTED.train.clone().into(), Judge::Nobody, 3).unwrap();
        fit.advance(|_| Ok(())).unwrap();
        let mut poisoned = fit.snapshot().unwrap();
        poisoned.get_mut("users").unwrap().values[0] = f32::NAN;
        fit.restore(fit.progress.clone(), poisoned).unwrap();
        assert_says(fit.advance(|_| Ok(())).unwrap_err(), &["diverged in epoch 2"]);
        assert!(matches!(fit.snapshot(), Err(Error::Diverged(_))));
    }
}
