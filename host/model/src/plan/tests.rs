//! The planner on objects that are written out by hand.
