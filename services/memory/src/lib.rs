//! Legwork's memory service.
