//! Legwork's task service.
