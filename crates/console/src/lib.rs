//! Legwork's web console.
