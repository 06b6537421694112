//! The tools that Legwork's agents call.
