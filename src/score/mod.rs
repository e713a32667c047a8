//! The scorer that paths and learned models both produce; top-k and metrics. Knows no model.
