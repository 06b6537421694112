//! Scripted servers and process helpers for testing Legwork.
