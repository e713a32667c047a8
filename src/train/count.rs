//! Counting paths and fitting their weights, alone or beside learned vectors.

use serde::{Deserialize, Serialize};

use super::carry::carried;
use super::events::Observer;
use super::{Fit, Job, Learned, Plan, Recommender, Trained};
use crate::Result;
use crate::data::{Dataset, Log, Split, Stage};
use crate::paths::{Contribution, Fitter, Terms, Weights};
use crate::rank::Metrics;
use crate::score::{Scorer, Vectors};

/// The fit looks at no more candidates than this for a user, so it cannot judge a longer list.
const LONGEST_LIST: usize = 1000;

/// The fitted weights of paths, and what they tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weighting {
    /// The weight of each term.
    #[doc(hidden)]
    pub weights: Weights,
    /// What each kind of term and each relation contributes.
    pub contributions: Vec<Contribution>,
    /// The validation recall with these weights, if there are validation pairs.
    pub recall: Option<f64>,
}

/// The terms of one stage, and the log that they were counted in.
pub(crate) struct Counted {
    pub terms: Terms,
    pub log: Log,
}

/// Paths over the training pairs, ready to be weighted on the validation pairs.
pub(crate) struct Selection {
    pub counted: Counted,
    fitter: Option<Fitter>,
    /// The length of the lists that its recall is for.
    pub k: usize,
}

impl Counted {
    fn new(
        plan: &Plan,
        data: &Dataset,
        log: Log,
        earlier: Option<&Scorer>,
        observer: &mut Observer,
        task: &str,
    ) -> Result<Counted> {
        let watch = &mut |done| observer.status(task, done);
        Ok(Counted {
            terms: Terms::count(&log, &data.knowledge, plan.config.paths_size(), plan.config.seed, earlier, watch)?,
            log,
        })
    }
}

impl Selection {
    pub fn new(plan: &Plan, data: &Dataset, split: &Split, observer: &mut Observer) -> Result<Selection> {
        let counted = Counted::new(plan, data, data.log(split, Stage::Train), None, observer, "counting paths")?;
        let (k, seed) = (plan.config.cutoffs[0].min(LONGEST_LIST), plan.config.seed);
        let watch = &mut |done| observer.status("fitting the weights of paths", done);
        let fitter = (!split.validation.is_empty())
            .then(|| Fitter::new(&counted.terms, &counted.log, &split.validation, k, seed, watch));
        Ok(Selection { fitter: fitter.transpose()?, counted, k })
    }

    /// The validation recall of paths, blended with `learned` if there is any.
    pub fn recall(&self, learned: Option<&Vectors>) -> Option<f64> {
        self.fitter.as_ref().map(|fitter| fitter.fit(learned).recall)
    }

    /// Starts `fit` from the spectrum, which spares it the epochs in which it would learn the broad structure.
    pub fn start(&self, fit: &mut Fit, dim: usize) -> Result<()> {
        let (users, items) = self.counted.terms.spectral_start(&self.counted.log, dim);
        fit.start_from(&users, &items)
    }

    /// A validation recall under its usual name.
    pub fn named(&self, recall: Option<f64>) -> Metrics {
        Metrics(recall.map(|recall| (format!("recall@{}", self.k), recall)).into_iter().collect())
    }

    /// Fits the weights, with a term for `learned` if there is any.
    pub fn weigh(&self, learned: Option<&Vectors>) -> Weighting {
        let Some(fitter) = &self.fitter else {
            return Weighting { weights: Weights::fixed(&self.counted.terms), contributions: Vec::new(), recall: None };
        };
        let fitted = fitter.fit(learned);
        let contributions = fitter.contributions(&fitted.weights, learned);
        Weighting { weights: fitted.weights, contributions, recall: Some(fitted.recall) }
    }

    /// Paths alone, for every stage. Each is counted afresh, with its spectrum started from the one before. The terms
    /// of the later stages are added to `keep`, if a blend will need them.
    pub fn recount(&self, job: &Job, observer: &mut Observer, mut keep: Option<&mut Vec<Counted>>) -> Result<Trained> {
        let weighting = self.weigh(None);
        let recommender =
            |Counted { terms, log }: &Counted| Recommender::new(terms.scorer(&weighting.weights, None), log.clone());
        let mut served = recommender(&self.counted);
        let mut evaluated = None;
        for (index, &(_, stage)) in job.stages.all.iter().enumerate().skip(1) {
            let task = if stage == Stage::All { "counting paths in all pairs" } else { "recounting paths" };
            let log = job.data.log(job.split, stage);
            let counted = Counted::new(job.plan, job.data, log, Some(&served.scorer), observer, task)?;
            let earlier = std::mem::replace(&mut served, recommender(&counted));
            if index == job.stages.tested + 1 {
                evaluated = Some(earlier);
            }
            keep.iter_mut().zip([counted]).for_each(|(keep, counted)| keep.push(counted));
        }
        let validation = weighting.recall.map(|recall| self.named(Some(recall)));
        Ok(Trained { served, evaluated, validation, weighting: Some(weighting), learned: None })
    }

    /// Paths blended with `learned`. `later` are the terms that [`Selection::recount`] kept.
    pub fn blend(&self, job: &Job, later: &[Counted], learned: Learned) -> Result<Trained> {
        let weighting = self.weigh(Some(&learned.vectors(0)?));
        let last_fit = job.stages.learned(&job.plan.config).len() - 1;
        let counted = |index: usize| index.checked_sub(1).map_or(&self.counted, |at| &later[at]);
        let recommender = |index: usize| -> Result<Recommender> {
            let Counted { terms, log } = counted(index);
            let vectors = carried(&learned.vectors(index)?, &counted(index.min(last_fit)).log.likes.pairs, log);
            Ok(Recommender::new(terms.scorer(&weighting.weights, Some(vectors)), log.clone()))
        };
        let (served, evaluated) = job.stages.served_and_evaluated(recommender)?;
        let validation = weighting.recall.map(|recall| self.named(Some(recall)));
        Ok(Trained { served, evaluated, validation, weighting: Some(weighting), learned: Some(learned) })
    }
}
