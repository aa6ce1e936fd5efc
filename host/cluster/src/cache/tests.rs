//! The order in which the store takes in what the server says, and whom that wakes.
