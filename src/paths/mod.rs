//! The closed-form scorer: its terms, and the fit of their weights. Knows no GPU.
