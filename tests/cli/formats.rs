//! Results of each stored format, which every later version must open.
