//! Legwork's outbound rule and channel senders.
